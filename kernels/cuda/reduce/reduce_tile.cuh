// Reduces the lists of one tile of a partition. Its items and offsets are staged in shared memory,
// and then take three steps, with no loop over a list's items:
//
//   1. Each list marks the item at which it ends.
//   2. Each thread scans a chunk of items, leaves a part at each mark, and takes its row's carry.
//      A row is the 32 chunks that a warp scans together.
//   3. One thread for each list picks up its part, and what earlier rows hold of it.
//
// The tile's window starts on a cache line. It is divided into segments: the items before the
// tile, then each list that ends in it, and last the list that stays open. No order of additions
// depends on the size of the block. Some tiles take the short cut of short_lists.cuh instead.
#pragma once

#include "kernels/cuda/device/loader.cuh"
#include "kernels/cuda/device/staging.cuh"
#include "kernels/cuda/device/warp.cuh"
#include "kernels/cuda/lists/partition.cuh"
#include "kernels/cuda/reduce/short_lists.cuh"

namespace arrayd
{

__device__ inline unsigned warp_or(unsigned bits)
{
#if __CUDA_ARCH__ >= 800
    return __reduce_or_sync(ALL_LANES, bits);
#else
    return warp_reduce(bits, [](unsigned a, unsigned b) { return a | b; });
#endif
}

template <class Reducer>
struct ReduceTile {
    using Item = typename Reducer::Item;
    using Part = typename Reducer::Part;
    using Total = typename Reducer::Fold::Total;

    static constexpr int PACK = sizeof(Item) == 8 ? 2 : 4;
    static constexpr unsigned CHUNK = CHUNK_PACKS * PACK, ROW = WARP * CHUNK;
    static constexpr int BYTES = 128 * CHUNK_PACKS * AD_ALIGNMENT;
    static constexpr int ITEMS = BYTES / sizeof(Item);
    static constexpr int LINE = 128 / sizeof(Item);
    static constexpr int UNITS = ITEMS - LINE; // a line is lost to alignment

    // A list weighs the bytes of its offset, so that every tile reads the same amount; or those of
    // its part, if they would not fit in shared memory otherwise.
    static constexpr int LIST_WEIGHT = (sizeof(Part) > 8 ? sizeof(Part) : 8) / sizeof(Item);
    static constexpr int MAX_LISTS = UNITS / LIST_WEIGHT;

    // The window's items, and after them the offsets, which the parts replace in step 2. The spare
    // bytes are for the rest of the last chunk, padding, two more segments, and a list that the
    // tile's units hold only in part.
    alignas(128) char staged[BYTES + CHUNK * sizeof(Item) + 5 * AD_ALIGNMENT];
    Staging staging;
    Part row_tails[ITEMS / ROW]; // of the segment that is open where a row ends
    // A chunk's parts lie together, from the number of the first segment that ends in it.
    struct alignas(8) {
        uint32_t marks, first_part;
    } chunks[ITEMS / CHUNK];
    uint16_t bounds[MAX_LISTS + 3]; // segment s is bounds[s]..bounds[s+1]-1

    // A division that is exact for the places of a tile, in half the instructions.
    __device__ static unsigned chunk_of(unsigned place)
    {
        static_assert(ITEMS * CHUNK < 1 << 20);
        return place * ((1U << 20) / CHUNK + 1) >> 20;
    }

    __device__ Item *items() { return reinterpret_cast<Item *>(staged); }

    template <class T>
    __device__ T *after_items(int window)
    {
        return reinterpret_cast<T *>(staged + padded_bytes<Item>(window));
    }

    // They start where the last chunk ends, so that none is written while a thread reads there.
    __device__ Part *parts_after(int window)
    {
        return after_items<Part>(chunk_of(window + CHUNK - 1) * CHUNK);
    }

    // Gives the place that they are copied to.
    __device__ const int64_t *stage_ends(const int64_t *ends, int count, int window)
    {
        int before = reinterpret_cast<uint64_t>(ends) % AD_ALIGNMENT / sizeof *ends;
        int64_t *to = after_items<int64_t>(window);
        staging.copy(to, ends - before, count > 0 ? padded_bytes<int64_t>(before + count) : 0);
        return to + before;
    }

    __device__ void mark(int segment, unsigned begin, unsigned end)
    {
        unsigned chunk = chunk_of(end - 1), start = chunk * CHUNK;
        atomicOr(&chunks[chunk].marks, 1U << (end - 1 - start));
        if (begin <= start)
            chunks[chunk].first_part = segment;
    }

    // Step 1, where end_of(list) counts from the window. Gives false if the ends fall or leave it.
    // A thread takes consecutive lists, so that lanes seldom mark the same chunk together.
    template <class EndOf>
    __device__ bool mark_ends(int lists, unsigned lead, unsigned window, EndOf end_of)
    {
        int from_last = blockDim.x - 1 - threadIdx.x; // the last warp has the fewest lists
        if (from_last < 2) {
            unsigned begin = from_last ? 0 : lists > 0 ? end_of(lists - 1) : lead;
            unsigned end = from_last ? lead : window;
            int segment = from_last ? 0 : lists + 1;
            if (from_last)
                bounds[0] = 0;
            bounds[segment + 1] = end;
            if (begin < end)
                mark(segment, begin, end);
        }

        int share = (lists + blockDim.x - 1) >> highest_bit(blockDim.x) | 1;
        int list = threadIdx.x * share, stop = min(list + share, lists);
        if (list >= stop)
            return true;
        unsigned begin = list > 0 ? end_of(list - 1) : lead;
#pragma unroll 1
        do {
            uint64_t wide = end_of(list);
            unsigned end = wide;
            if ((wide > window) | (end < begin))
                return false;
            bounds[list + 2] = end;
            if (begin < end)
                mark(list + 1, begin, end);
            begin = end;
        } while (++list < stop);
        return true;
    }

    // Step 2, for a whole warp. Past the window it reads garbage, which no mark follows.
    __device__ void scan_row(const Reducer &reducer, int row, int window, Part *parts)
    {
        int chunk = row * WARP + lane_id(), place = chunk * CHUNK < window ? chunk * CHUNK : 0;
        auto [ends, first_part] = chunks[chunk];
        Part *first_slot = parts + first_part, *slot = first_slot;
        auto *packs = reinterpret_cast<const typename Pack<Item, PACK>::Bits *>(items() + place);

        Part part;
        auto scan_pack = [&](int p, uint32_t heads) {
            auto pack = bit_cast<Pack<Item, PACK>>(packs[p]);
#pragma unroll
            for (int i = p * PACK; i < (p + 1) * PACK; i++) {
                Part next = reducer.lift(pack[i % PACK], place + i);
                if (i > 0 && heads & 1U << i)
                    *slot++ = part;
                else if (i > 0)
                    next = reducer.join(part, next);
                part = next;
            }
        };
        // Where no lane has a mark, the warp takes a short cut. Narrow items leave the least time
        // for each, so there it decides pack by pack.
        constexpr int STEP = sizeof(Item) < 4 ? 1 : CHUNK_PACKS;
        unsigned marked = __ballot_sync(ALL_LANES, ends != 0);
        uint32_t any_heads = STEP == 1 ? warp_or(ends << 1) : marked;
#pragma unroll
        for (int first = 0; first < CHUNK_PACKS; first += STEP) {
            if (STEP == 1 ? any_heads & ((1U << PACK) - 1) << first * PACK : any_heads) {
#pragma unroll
                for (int p = first; p < first + STEP; p++)
                    scan_pack(p, ends << 1);
            } else {
#pragma unroll
                for (int p = first; p < first + STEP; p++)
                    scan_pack(p, 0);
            }
        }
        if (ends >> (CHUNK - 1))
            *slot = part;

        unsigned fresh = __ballot_sync(ALL_LANES, ends >> (CHUNK - 1)) << 1 | 1;
        part = warp_scan(part, fresh | marked, [](Part a, Part b) { return Reducer::join(a, b); });
        Part carry = from_below(part, 1);
        if (ends && !(fresh >> lane_id() & 1))
            *first_slot = reducer.join(carry, *first_slot);
        if (lane_id() == WARP - 1)
            row_tails[row] = part;
    }

    // Step 3, where the window starts at position `origin`.
    __device__ Total total_of(int segment, const Part *parts, int64_t origin) const
    {
        unsigned begin = bounds[segment], end = bounds[segment + 1];
        if (begin == end)
            return Reducer::Fold::empty();
        unsigned chunk = chunk_of(end - 1);
        auto [marks, first_part] = chunks[chunk];
        Part part = parts[first_part + __popc(marks << (32 + chunk * CHUNK - end)) - 1];
#pragma unroll 1
        for (unsigned row = chunk / WARP; row * ROW > begin; row--)
            part = Reducer::join(row_tails[row - 1], part);
        return Reducer::widen(part, {origin, static_cast<int>(end - begin)});
    }

    // After step 1, for the whole block: the length that all lists but the first have, or else 0.
    __device__ int common_length(int lists) const
    {
        int length = bounds[3] - bounds[2];
        if (bounds[lists + 1] - bounds[2] != (lists - 1) * length)
            return 0;
        bool is_common = true;
#pragma unroll 1
        for (int list = threadIdx.x; list < lists; list += blockDim.x)
            is_common &= bounds[list + 2] == bounds[2] + list * length;
        return __syncthreads_and(is_common) ? length : 0;
    }
};

// That allows 40 registers.
constexpr int REDUCE_RESIDENT = 6 * BLOCK;

// The tiles that one block of join_tiles takes.
constexpr int JOIN_THREADS = 1024;

// What a tile holds of the first list that ends in it, and of the list that it leaves open.
template <class Total>
struct Leftovers {
    Total *heads, *tails;
    // For each block of join_tiles: all its tails together, and whether they are there yet.
    Total *spans;
    unsigned *has_span;
};

// A tile with at least so many lists prefetches the one that is so many tiles later.
struct Lookahead {
    int least_lists, tiles;
};

// total_of(list, is_local) reduces what the tile holds of a list. Warps write whole sectors of
// memory. So they also write the first list, although it may have begun in an earlier tile, and
// join_tiles then writes it again.
template <class Fold, class TotalOf>
__device__ void store_totals(const Fold &fold, const Tile &tile, bool local,
                             const Leftovers<typename Fold::Total> &leftovers, TotalOf total_of)
{
    int list = threadIdx.x - (tile.from.list & (WARP / 2 - 1));
#pragma unroll 1
    for (; list < tile.lists; list += blockDim.x) {
        if (list >= 0)
            fold.store(tile.from.list + list, total_of(list, local), 0);
    }
    bool has_head = blockIdx.x > 0 && tile.lists > 0;
    int from_last = blockDim.x - 1 - threadIdx.x;
    if (leftovers.tails && from_last <= has_head) {
        (from_last == 0 ? leftovers.tails : leftovers.heads)[blockIdx.x] =
            total_of(from_last == 0 ? tile.lists : 0, false);
        if (blockIdx.x % JOIN_THREADS == 0)
            leftovers.has_span[blockIdx.x / JOIN_THREADS] = false;
    }
}

// A block has BLOCK threads for a source, and otherwise that or a smaller power of two.
template <class Loader, class Reducer>
__global__ void
__launch_bounds__(BLOCK, resident_blocks(resident_threads<Loader>(REDUCE_RESIDENT) / BLOCK))
    reduce_tiles(const __grid_constant__ Loader x, Reducer reducer, Partition partition, bool local,
                 Leftovers<typename Reducer::Fold::Total> leftovers, Lookahead ahead,
                 bool fills_plan)
{
    using Work = ReduceTile<Reducer>;
    using Item = typename Work::Item;
    __shared__ Work work;
    const Boundaries &lists = partition.lists;

    Tile tile = partition.tile_at(blockIdx.x);
    work.staging.begin();
    int lead = tile.items > 0 ? tile.from.item & (Work::LINE - 1) : 0, window = lead + tile.items;
    int64_t origin = tile.from.item - lead;
    bool is_regular = !lists.offsets || tile.step > 0;
    if constexpr (!is_source<Loader>)
        work.staging.copy(work.items(), x + origin, padded_bytes<Item>(window));
    const int64_t *ends =
        work.stage_ends(lists.offsets + tile.from.list + 1, is_regular ? 0 : tile.lists, window);

    if (is_prefetching_warp() && tile.lists >= ahead.least_lists &&
        blockIdx.x + ahead.tiles < partition.tile_count) {
        Tile later = partition.tiles[blockIdx.x + ahead.tiles];
        if constexpr (is_source<Loader>)
            x.prefetch_inputs(later.from.item, later.items);
        else
            prefetch(x + later.from.item, later.items);
        if (lists.offsets && later.step == 0)
            prefetch(lists.offsets + later.from.list, later.lists);
    }
#pragma unroll 1
    for (int chunk = threadIdx.x; chunk < Work::ITEMS / Work::CHUNK; chunk += blockDim.x)
        work.chunks[chunk] = {};
    if constexpr (is_source<Loader>) {
        x.template for_each_pack<Item, BLOCK>(
            origin, window, [&](int at, auto items, auto) { items.write(work.items() + at); });
    }
    work.staging.end();

    bool is_good;
    if (is_regular) {
        // Only low bits matter, since each end is inside the window.
        uint32_t step = lists.offsets ? tile.step : lists.row_length;
        uint32_t first_end = lists.offsets ? tile.first_end : (tile.from.list + 1) * step - origin;
        EqualLists equal{tile.lists, first_end, step, unsigned(lead), unsigned(window)};
        // Stored offsets are known to be regular only from a plan, which must not change a bit. So
        // their floats take the short cut only where there is one order in which to add them.
        if (equal.are_within(Reducer::IS_EXACT || !lists.offsets ? SHORT_LIST : 2)) {
            return store_totals(reducer.fold, tile, local, leftovers, [&](int list, bool is_local) {
                return equal.total_of(reducer, work.items(), list, is_local, origin);
            });
        }
        is_good =
            work.mark_ends(tile.lists, lead, window, [&](int list) { return equal.end_of(list); });
    } else {
        is_good = work.mark_ends(tile.lists, lead, window, [&](int list) {
            return static_cast<uint64_t>(ends[list]) - origin;
        });
    }
    if (__syncthreads_or(!is_good))
        return partition.error_flag.raise(0);
    if (fills_plan && tile.lists > 1) {
        int step = work.common_length(tile.lists);
        if (step > 0 && threadIdx.x == 0) {
            partition.tiles[blockIdx.x].first_end = work.bounds[2];
            partition.tiles[blockIdx.x].step = step;
        }
    }

    auto *parts = work.parts_after(window);
#pragma unroll 1
    for (int row = warp_id(); row * Work::ROW < window; row += blockDim.x / WARP)
        work.scan_row(reducer, row, window, parts);
    __syncthreads();

    store_totals(reducer.fold, tile, local, leftovers, [&](int list, bool is_local) {
        return work.total_of(list + 1, parts, is_local ? -int{work.bounds[list + 1]} : origin);
    });
}

} // namespace arrayd
