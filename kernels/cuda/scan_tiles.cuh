// A one-pass scan whose floats repeat.
//
// Decoupled look-back adds whichever partial sums happen to be ready. Here tiles publish into a
// fixed tree of radix 32 instead: a tile's prefix is its earlier siblings, its parent's earlier
// siblings, and so on up. No node depends on a prefix, so there is no chain of waits either.
// As in CUB, a tile waits only for lower-numbered blocks, which the GPU starts first.
//
// A scanner has:
//   State, identity(), join(a, b)   a commutative monoid of at most 8 bytes
//   ITEMS, Raw, load(first)         a thread's consecutive items, as they are in memory
//   lift(raw, i)                    the state of one of them
//   store(first, length, states)    writes their results
#pragma once

#include "kernels/cuda/warp.cuh"

namespace arrayd
{

// A stretch of items: its state since its last list head, and whether it has one.
template <class State>
struct Stretch {
    State state;
    bool has_head;
};

struct ScanTree {
    static constexpr int RADIX_BITS = 5;
    static constexpr int MAX_LEVELS = 7;
    static constexpr uint64_t READY = 1ULL << 32, HAS_HEAD = 2ULL << 32;

    ulonglong2 *nodes = nullptr; // each word has half of a state, and the flags: no fence is needed
    int levels = 0;
    unsigned level_starts[MAX_LEVELS] = {};

    ad_status create(Stream &stream, int64_t tiles)
    {
        int64_t count = 0;
        for (int64_t width = tiles; width > 1; width = ad_ceil_div(width, WARP)) {
            level_starts[levels++] = count;
            count += width;
        }
        AD_TRY(stream.scratch(count, &nodes));
        return count ? set_bytes(stream, nodes, 0, count * sizeof *nodes) : AD_OK;
    }

    __device__ static unsigned index_at(int level) { return blockIdx.x >> RADIX_BITS * level; }

    // Publishes this block's ancestor on `level`.
    template <class State>
    __device__ void publish(int level, Stretch<State> stretch) const
    {
        uint64_t bits = 0, flags = READY | (stretch.has_head ? HAS_HEAD : 0);
        memcpy(&bits, &stretch.state, sizeof(State));
        asm volatile("st.relaxed.gpu.v2.u64 [%0], {%1, %2};" ::"l"(nodes + level_starts[level] +
                                                                   index_at(level)),
                     "l"(flags | uint32_t(bits)), "l"(flags | bits >> 32));
    }

    // The join of that ancestor's earlier siblings. A whole warp waits for them.
    template <class Scanner, class State = typename Scanner::State>
    __device__ Stretch<State> earlier_siblings(int level, const Scanner &scanner) const
    {
        unsigned index = index_at(level);
        Stretch<State> own{scanner.identity(), false};
        if (lane_id() < index % WARP) {
            const ulonglong2 *node = nodes + level_starts[level] + index / WARP * WARP + lane_id();
            uint64_t low, high;
            do {
                asm volatile("ld.relaxed.gpu.v2.u64 {%0, %1}, [%2];"
                             : "=l"(low), "=l"(high)
                             : "l"(node));
            } while (!(low & high & READY));
            own = {bit_cast<State>(high << 32 | uint32_t(low)), (low & HAS_HEAD) != 0};
        }
        unsigned heads = __ballot_sync(ALL_LANES, own.has_head);
        if (heads & ~lanes_up_to())
            own.state = scanner.identity();
        return {warp_reduce(own.state, [](State a, State b) { return Scanner::join(a, b); }),
                heads != 0};
    }
};

// Each warp takes SCAN_ROWS coalesced rows of 32 threads' items.
constexpr int SCAN_ROWS = 8;

template <class Scanner, class State>
__device__ Stretch<State> join_stretches(Stretch<State> a, Stretch<State> b)
{
    return {b.has_head ? b.state : Scanner::join(a.state, b.state), a.has_head || b.has_head};
}

// Publishes the block's total, and gives the state before the calling warp.
template <class Scanner, class State>
__device__ State warp_prefix(const Scanner &scanner, const ScanTree &tree, Stretch<State> total)
{
    __shared__ Stretch<State> of_warps[BLOCK_WARPS], of_levels[ScanTree::MAX_LEVELS];
    if (lane_id() == 0)
        of_warps[warp_id()] = total;
    __syncthreads();

    if (warp_id() == BLOCK_WARPS - 1) {
        total = of_warps[0];
        for (int warp = 1; warp < BLOCK_WARPS; warp++)
            total = join_stretches<Scanner>(total, of_warps[warp]);
        // The last of 32 siblings publishes their parent too.
        for (int level = 0; level < tree.levels; level++) {
            if (lane_id() == 0)
                tree.publish(level, total);
            if (tree.index_at(level) % WARP != WARP - 1)
                break;
            total = join_stretches<Scanner>(tree.earlier_siblings(level, scanner), total);
        }
    } else if (warp_id() < tree.levels) {
        Stretch<State> siblings = tree.earlier_siblings(warp_id(), scanner);
        if (lane_id() == 0)
            of_levels[warp_id()] = siblings;
    }
    __syncthreads();

    Stretch<State> prefix{scanner.identity(), false};
    for (int level = tree.levels - 1; level >= 0; level--)
        prefix = join_stretches<Scanner>(prefix, of_levels[level]);
    for (int warp = 0; warp < warp_id(); warp++)
        prefix = join_stretches<Scanner>(prefix, of_warps[warp]);
    return prefix.state;
}

template <class Scanner>
__global__ void __launch_bounds__(BLOCK, 3)
    scan_tiles(Scanner scanner, int64_t length, const uint32_t *head_bits, bool exclusive,
               const __grid_constant__ ScanTree tree)
{
    using State = typename Scanner::State;
    constexpr int N = Scanner::ITEMS, ROW = WARP * N;
    static_assert(N * SCAN_ROWS <= 32, "a thread's heads fit in a word");
    auto join = [](State a, State b) { return Scanner::join(a, b); };
    int64_t first =
        (blockIdx.x * int64_t{BLOCK_WARPS} + warp_id()) * SCAN_ROWS * ROW + lane_id() * N;
    int64_t last_pack = (length - 1) / N * N;

    typename Scanner::Raw raws[SCAN_ROWS];
#pragma unroll
    for (int row = 0; row < SCAN_ROWS; row++)
        raws[row] = scanner.load(min(first + row * ROW, last_pack));
    unsigned heads = 0;
    if (head_bits) {
#pragma unroll
        for (int row = 0; row < SCAN_ROWS; row++) {
            uint64_t at = min(first + row * ROW, last_pack);
            heads |= (head_bits[at / 32] >> at % 32 & ((1U << N) - 1)) << row * N;
        }
    }

    // What precedes each of the thread's rows, within the warp.
    Stretch<State> before[SCAN_ROWS], rows{scanner.identity(), false};
#pragma unroll
    for (int row = 0; row < SCAN_ROWS; row++) {
        State state = scanner.lift(raws[row], 0);
#pragma unroll
        for (int i = 1; i < N; i++) {
            State item = scanner.lift(raws[row], i);
            state = heads >> (row * N + i) & 1 ? item : join(state, item);
        }
        unsigned starts = __ballot_sync(ALL_LANES, heads >> row * N & ((1U << N) - 1));
        state = warp_scan(state, starts, join);
        State below = from_below(state, 1);
        before[row] = join_stretches<Scanner, State>(
            rows, {lane_id() == 0 ? scanner.identity() : below, (starts & lanes_below()) != 0});
        rows = join_stretches<Scanner, State>(rows, {from_lane(state, WARP - 1), starts != 0});
    }

    State prefix = warp_prefix(scanner, tree, rows);
#pragma unroll
    for (int row = 0; row < SCAN_ROWS; row++) {
        State state = join_stretches<Scanner, State>({prefix, false}, before[row]).state;
        State results[N];
#pragma unroll
        for (int i = 0; i < N; i++) {
            if (heads >> (row * N + i) & 1)
                state = scanner.identity();
            State with_item = join(state, scanner.lift(raws[row], i));
            results[i] = exclusive ? state : with_item;
            state = with_item;
        }
        if (first + row * ROW < length)
            scanner.store(first + row * ROW, length, results);
    }
}

// The scan starts afresh at each item whose bit is set in `head_bits`, which may be null.
template <class Scanner>
ad_status scan(Stream &stream, const Scanner &scanner, int64_t length, const uint32_t *head_bits,
               bool exclusive)
{
    int64_t tiles = ad_ceil_div(length, BLOCK * SCAN_ROWS * Scanner::ITEMS);
    ScanTree tree;
    AD_TRY(tree.create(stream, tiles));
    return launch(stream, scan_tiles<Scanner>, {tiles}, scanner, length, head_bits, exclusive,
                  tree);
}

} // namespace arrayd
