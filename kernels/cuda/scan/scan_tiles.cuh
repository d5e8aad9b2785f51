// A one-pass scan whose floats repeat.
//
// Decoupled look-back adds whichever partial sums happen to be ready. Here tiles publish into a
// fixed tree of radix 32 instead: a tile's prefix is its earlier siblings, its parent's earlier
// siblings, and so on up. No node depends on a prefix, so there is no chain of waits either.
// As in CUB, a tile waits only for lower-numbered blocks, which the GPU starts first.
//
// A tile is staged in shared memory, where each thread scans a chunk of it twice: for the tile's
// total, and again from its prefix. A scanner has:
//   In, Out, THREADS
//   State, identity(), join(a, b)     a commutative monoid of at most 8 bytes
//   IN_LISTS                          false if it never has head bits, which spares their logic
//   stage(staging, to, first, count)  has the block bring these items to shared memory
//   fetch_ahead(first, count)         has a warp prefetch what they are made of
//   state_of(item), result(state)
//   out                               where the results go
//   finish(state)                     is given the state at the end of the last tile
#pragma once

#include "kernels/cuda/device/staging.cuh"
#include "kernels/cuda/device/tuning.cuh"
#include "kernels/cuda/device/warp.cuh"
#include "kernels/cuda/runtime/launch.cuh"

namespace arrayd
{

// A stretch of items: its state since its last list head, and whether it has one.
template <class State>
struct Stretch {
    State state;
    bool has_head;
};

// The join of a warp's stretches, which follow each other in the order of its lanes.
template <class Scanner, class State>
__device__ Stretch<State> join_lanes(const Scanner &scanner, Stretch<State> own)
{
    unsigned heads = __ballot_sync(ALL_LANES, own.has_head);
    if (heads & ~lanes_up_to())
        own.state = scanner.identity();
    return {warp_reduce(own.state, [](State a, State b) { return Scanner::join(a, b); }),
            heads != 0};
}

struct ScanTree {
    static constexpr int RADIX_BITS = 5;
    static constexpr int MAX_LEVELS = 7;
    // The latest groups of 32 tiles are read tile by tile, since their parents come a step later.
    static constexpr int RECENT_GROUPS = 3;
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

    // The join of the first `count` children of a parent. A whole warp waits for them.
    template <class Scanner, class State = typename Scanner::State>
    __device__ Stretch<State> children(const Scanner &scanner, int level, unsigned parent,
                                       int count) const
    {
        Stretch<State> own{scanner.identity(), false};
        if (lane_id() < count) {
            const ulonglong2 *node = nodes + level_starts[level] + parent * WARP + lane_id();
            uint64_t low, high;
            do {
                asm volatile("ld.relaxed.gpu.v2.u64 {%0, %1}, [%2];"
                             : "=l"(low), "=l"(high)
                             : "l"(node));
            } while (!(low & high & READY));
            own = {bit_cast<State>(high << 32 | uint32_t(low)), (low & HAS_HEAD) != 0};
        }
        return join_lanes(scanner, own);
    }

    // The earlier tiles are divided into so many pieces, of which some may be empty.
    __device__ int pieces() const { return levels > 1 ? RECENT_GROUPS + levels : levels; }

    // Piece 0 is the latest.
    template <class Scanner>
    __device__ auto piece(const Scanner &scanner, int number) const
    {
        int group = index_at(1), level = max(number - RECENT_GROUPS, 0);
        int parent = group - number, count = number == 0 ? index_at(0) % WARP : WARP;
        if (level > 0) {
            unsigned index = max(group - RECENT_GROUPS, 0) >> RADIX_BITS * (level - 1);
            parent = index / WARP;
            count = index % WARP;
        }
        return children(scanner, level, parent, parent < 0 ? 0 : count);
    }
};

// Publishes the block's total, and gives the state before the calling warp.
template <class Scanner, class State>
__device__ State warp_prefix(const Scanner &scanner, const ScanTree &tree, Stretch<State> total)
{
    // The pieces of earlier tiles end where the block's own warps begin.
    constexpr int WARPS = Scanner::THREADS / WARP, OWN = WARP - WARPS;
    static_assert(OWN >= ScanTree::RECENT_GROUPS + ScanTree::MAX_LEVELS);
    __shared__ Stretch<State> stretches[WARP];
    auto join_range = [&](int begin, int end) {
        bool is_inside = lane_id() >= begin && lane_id() < end;
        return join_lanes(scanner, is_inside ? stretches[lane_id()]
                                             : Stretch<State>{scanner.identity(), false});
    };
    if (lane_id() == 0)
        stretches[OWN + warp_id()] = total;
    __syncthreads();

    if (warp_id() == WARPS - 1) {
        total = join_range(OWN, WARP);
        // The last of 32 siblings publishes their parent too.
        for (int level = 0; level < tree.levels; level++) {
            if (lane_id() == 0)
                tree.publish(level, total);
            if (tree.index_at(level) % WARP != WARP - 1)
                break;
            auto earlier = tree.children(scanner, level, tree.index_at(level) / WARP, WARP - 1);
            if (!total.has_head)
                total = {Scanner::join(earlier.state, total.state), earlier.has_head};
        }
    } else {
#pragma unroll 1
        for (int number = warp_id(); number < tree.pieces(); number += WARPS - 1) {
            Stretch<State> piece = tree.piece(scanner, number);
            if (lane_id() == 0)
                stretches[OWN - 1 - number] = piece;
        }
    }
    __syncthreads();
    return join_range(OWN - tree.pieces(), OWN + warp_id()).state;
}

template <class Scanner>
struct ScanTile {
    using In = typename Scanner::In;
    using Out = typename Scanner::Out;
    using State = typename Scanner::State;
    static constexpr int PACK = sizeof(Out) == 8 ? 2 : 4;
    static constexpr int CHUNK = CHUNK_PACKS * PACK, ITEMS = Scanner::THREADS * CHUNK;
    using InPack = Pack<In, PACK>;
    using OutPack = Pack<Out, PACK>;

    // Blocks on a multiprocessor. Tiles wait for each other, so the more bytes it holds the better;
    // but narrow items need more than the 32 registers that a full one leaves.
    static constexpr int RESIDENT =
        (sizeof(Out) >= 4 && Scanner::THREADS > BLOCK ? MOST_THREADS : RESIDENT_THREADS) /
        Scanner::THREADS;

    // Results replace items of their own width.
    static constexpr int RESULTS_AT = sizeof(In) == sizeof(Out) ? 0 : ITEMS * sizeof(In);
    alignas(128) char bytes[RESULTS_AT + ITEMS * sizeof(Out)];
    Staging staging;

    __device__ In *items() { return reinterpret_cast<In *>(bytes); }
    __device__ Out *results() { return reinterpret_cast<Out *>(bytes + RESULTS_AT); }

    __device__ InPack own_pack(int p)
    {
        auto *packs = reinterpret_cast<typename InPack::Bits *>(bytes);
        return bit_cast<InPack>(packs[threadIdx.x * CHUNK_PACKS + p]);
    }

    // The state of the thread's chunk since its last head.
    __device__ State fold_chunk(const Scanner &scanner, uint32_t heads)
    {
        State state;
#pragma unroll
        for (int p = 0; p < CHUNK_PACKS; p++) {
            InPack pack = own_pack(p);
#pragma unroll
            for (int i = p * PACK; i < (p + 1) * PACK; i++) {
                State next = scanner.state_of(pack[i % PACK]);
                state = i == 0 || heads & 1U << i ? next : Scanner::join(state, next);
            }
        }
        return state;
    }

    // Gives the state after the chunk.
    __device__ State scan_chunk(const Scanner &scanner, uint32_t heads, State before,
                                bool exclusive)
    {
#pragma unroll
        for (int p = 0; p < CHUNK_PACKS; p++) {
            InPack pack = own_pack(p);
            OutPack out;
#pragma unroll
            for (int i = 0; i < PACK; i++) {
                if (heads & 1U << (p * PACK + i))
                    before = scanner.identity();
                State with_item = Scanner::join(before, scanner.state_of(pack[i]));
                out[i] = scanner.result(exclusive ? before : with_item);
                before = with_item;
            }
            out.write(results() + threadIdx.x * CHUNK + p * PACK);
        }
        return before;
    }

    // A warp stores its own chunks, in coalesced rows that leave the L2 cache first.
    __device__ void store(const Scanner &scanner, int64_t first, int64_t length)
    {
        int own = warp_id() * WARP * CHUNK + lane_id() * PACK;
        auto *packs = reinterpret_cast<typename OutPack::Bits *>(results() + own);
        first += own;
        __syncwarp();
        if (length - first >= WARP * CHUNK) {
            auto *to = reinterpret_cast<typename OutPack::Bits *>(scanner.out + first);
#pragma unroll
            for (int p = 0; p < CHUNK_PACKS; p++)
                __stcs(to + p * WARP, packs[p * WARP]);
            return;
        }
#pragma unroll 1
        for (int p = 0; p < CHUNK_PACKS && first < length; p++, first += WARP * PACK)
            bit_cast<OutPack>(packs[p * WARP]).store(scanner.out, first, length);
    }
};

// The 32 head bits from `first` on; past `length` they are garbage.
__device__ inline uint32_t heads_from(const uint32_t *head_bits, uint64_t first, uint64_t length)
{
    return __funnelshift_r(__ldg(head_bits + min(first, length) / 32),
                           __ldg(head_bits + min(first + 32, length) / 32), first);
}

// What lies past the end is garbage, and precedes nothing that is stored.
template <class Scanner>
__global__ void __launch_bounds__(Scanner::THREADS, ScanTile<Scanner>::RESIDENT)
    scan_tiles(const __grid_constant__ Scanner scanner, int64_t length, const uint32_t *head_bits,
               bool exclusive, const __grid_constant__ ScanTree tree, int tiles_ahead)
{
    using Work = ScanTile<Scanner>;
    using State = typename Scanner::State;
    __shared__ Work work;
    int64_t first = blockIdx.x * int64_t{Work::ITEMS};
    work.staging.begin();
    scanner.stage(work.staging, work.items(), first, min(length - first, int64_t{Work::ITEMS}));
    uint32_t heads = 0;
    if (Scanner::IN_LISTS && head_bits) {
        heads = heads_from(head_bits, first + threadIdx.x * Work::CHUNK, length) &
                ((1U << Work::CHUNK) - 1);
    }
    int64_t later = first + int64_t{tiles_ahead} * Work::ITEMS;
    if (is_prefetching_warp() && later + Work::ITEMS < length) {
        scanner.fetch_ahead(later, Work::ITEMS);
        if (head_bits)
            prefetch(head_bits + later / 32, Work::ITEMS / 32);
    }
    work.staging.end();

    unsigned starts = Scanner::IN_LISTS ? __ballot_sync(ALL_LANES, heads) : 0;
    State state = starts ? work.fold_chunk(scanner, heads) : work.fold_chunk(scanner, 0);
    state = warp_scan(state, starts, [](State a, State b) { return Scanner::join(a, b); });
    State before =
        warp_prefix(scanner, tree, Stretch<State>{from_lane(state, WARP - 1), starts != 0});
    state = from_below(state, 1);
    if (lane_id() > 0)
        before = starts & lanes_below() ? state : Scanner::join(before, state);
    state = starts || exclusive ? work.scan_chunk(scanner, heads, before, exclusive)
                                : work.scan_chunk(scanner, 0, before, false);
    if (blockIdx.x == gridDim.x - 1 && threadIdx.x == Scanner::THREADS - 1)
        scanner.finish(state);
    work.store(scanner, first, length);
}

// The scan starts afresh at each item whose bit is set in `head_bits`, which may be null.
template <class Scanner>
ad_status scan(Stream &stream, const Scanner &scanner, int64_t length, const uint32_t *head_bits,
               bool exclusive)
{
    int64_t tiles = ad_ceil_div(length, ScanTile<Scanner>::ITEMS);
    int tile_bytes = Scanner::THREADS * CHUNK_PACKS * AD_ALIGNMENT; // at most
    ScanTree tree;
    AD_TRY(tree.create(stream, tiles));
    return launch(stream, scan_tiles<Scanner>, {tiles, Scanner::THREADS}, scanner, length,
                  head_bits, exclusive, tree, 1 + stream.device().prefetch_bytes / tile_bytes);
}

} // namespace arrayd
