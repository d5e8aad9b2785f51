// Reduces lists of any shape: each tile of the partition on its own, then the lists that cross
// tiles. Every order is fixed by the offsets alone, so floats repeat.
#include "kernels/cuda/reduce.cuh"
#include "kernels/cuda/reduce_tile.cuh"

namespace arrayd
{
namespace
{

// Five tiles in flight on a multiprocessor hide the latency of memory; that allows 48 registers.
constexpr int RESIDENT_TILES = resident_blocks(5);

// A list that crosses up to this many tiles is joined by a thread; up to JOIN_THREADS, by a warp;
// more, by a block, of whose tiles only one can then end such a list.
constexpr int THREAD_JOIN_TILES = 8;
constexpr int JOIN_THREADS = 1024;

// What a tile holds of the first list that ends in it, and of the list that it leaves open.
template <class Total>
struct Leftovers {
    Total *heads, *tails;
};

template <class Tile>
__device__ bool is_sound(Cut from, Cut to, int64_t length)
{
    return from.item >= 0 && from.item <= to.item && to.item <= length &&
           to.item - from.item <= Tile::UNITS &&
           static_cast<uint64_t>(to.list - from.list) <= Tile::MAX_LISTS;
}

template <class Reducer>
__global__ void __launch_bounds__(BLOCK, RESIDENT_TILES)
    reduce_tiles(Reducer reducer, const typename Reducer::Item *x, int64_t length,
                 Partition partition, bool local,
                 Leftovers<typename Reducer::Fold::Total> leftovers, Alarm alarm, int64_t *ends)
{
    using Tile = ReduceTile<Reducer>;
    __shared__ Tile tile;

    Cut from = partition.cut(blockIdx.x), to = partition.cut(blockIdx.x + 1);
    if (ends && blockIdx.x == 0 && threadIdx.x < 2)
        ends[threadIdx.x] = partition.lists[threadIdx.x * partition.lists.count];
    if (!is_sound<Tile>(from, to, length))
        return alarm.raise(0);

    int64_t origin = from.item & ~int64_t{Tile::CHUNK - 1};
    int window = to.item > from.item ? to.item - origin : 0;
    int lists = to.list - from.list;
    auto chunk = Tile::load_chunk(x + origin, window);
    if (!__syncthreads_and(tile.load_bounds(partition.lists, from, to, origin)))
        return alarm.raise(0);
    if (!__syncthreads_and(tile.mark_ends(lists + 2)))
        return alarm.raise(0);

    if (warp_id() * WARP * Tile::CHUNK < window)
        tile.scan_chunk(reducer, chunk);
    __syncthreads();

    for (int list = threadIdx.x; list <= lists; list += BLOCK) {
        auto total = tile.total_of(list + 1, origin);
        if (list < lists && (list > 0 || blockIdx.x == 0))
            reducer.fold.store(from.list + list, total, local ? origin + tile.bounds[list + 1] : 0);
        else if (partition.cuts)
            (list < lists ? leftovers.heads : leftovers.tails)[blockIdx.x] = total;
    }
}

template <class Fold, class Total>
__device__ Total merge_strided(const Total *totals, int64_t first, int64_t end, int stride)
{
    Total total = Fold::empty();
#pragma unroll 8
    for (int64_t i = first; i < end; i += stride)
        total = Fold::merge(total, totals[i]);
    return total;
}

// One thread for each tile finishes the first list that ends there.
template <class Fold>
__global__ void __launch_bounds__(JOIN_THREADS)
    join_tiles(Fold fold, Partition partition, bool local,
               Leftovers<typename Fold::Total> leftovers, Alarm alarm)
{
    using Total = typename Fold::Total;
    __shared__ int64_t longest[2];
    __shared__ Total warp_totals[JOIN_THREADS / WARP];
    auto merge = [](Total a, Total b) { return Fold::merge(a, b); };
    if (alarm.is_raised())
        return;

    int64_t tile = blockIdx.x * int64_t{JOIN_THREADS} + threadIdx.x;
    int64_t list = partition.cuts[min(tile, partition.tiles)].list;
    bool has_list = tile > 0 && tile < partition.tiles && partition.cuts[tile + 1].list > list;
    int64_t first = has_list ? partition.first_tile_of(list) : tile;

    bool by_block = tile - first > JOIN_THREADS;
    bool by_warp = tile - first > THREAD_JOIN_TILES && !by_block;
    Total total = merge_strided<Fold>(leftovers.tails, by_warp || by_block ? tile : first, tile, 1);

    for (unsigned owners = __ballot_sync(ALL_LANES, by_warp); owners; owners &= owners - 1) {
        int owner = __ffs(owners) - 1;
        Total share = merge_strided<Fold>(leftovers.tails, from_lane(first, owner) + lane_id(),
                                          from_lane(tile, owner), WARP);
        share = warp_reduce(share, merge);
        if (lane_id() == owner)
            total = share;
    }

    if (by_block) {
        longest[0] = first;
        longest[1] = tile;
    }
    if (__syncthreads_or(by_block)) {
        Total share = merge_strided<Fold>(leftovers.tails, longest[0] + threadIdx.x, longest[1],
                                          JOIN_THREADS);
        share = warp_reduce(share, merge);
        if (lane_id() == 0)
            warp_totals[warp_id()] = share;
        __syncthreads();
        share = warp_reduce(warp_totals[lane_id()], merge);
        if (by_block)
            total = share;
    }

    if (has_list)
        fold.store(list, merge(total, leftovers.heads[tile]), local ? partition.lists[list] : 0);
}

template <class Reducer>
ad_status run(Stream &stream, const Reducer &reducer, const ListReduction &job, int64_t *ends)
{
    using Tile = ReduceTile<Reducer>;
    using Fold = typename Reducer::Fold;
    Partition partition{job.lists, Tile::UNITS, Tile::LIST_WEIGHT};
    AD_TRY(find_cuts(stream, partition, job.items));

    Leftovers<typename Fold::Total> leftovers{};
    if (partition.cuts) {
        AD_TRY(stream.scratch(2 * partition.tiles, &leftovers.heads));
        leftovers.tails = leftovers.heads + partition.tiles;
    }
    auto *x = static_cast<const typename Reducer::Item *>(job.x.data);
    AD_TRY(launch(stream, reduce_tiles<Reducer>, {partition.tiles}, reducer, x, job.x.length,
                  partition, job.local, leftovers, stream.alarm, ends));
    if (!partition.cuts)
        return AD_OK;
    return launch(stream, join_tiles<Fold>,
                  {ad_ceil_div(partition.tiles, JOIN_THREADS), JOIN_THREADS}, reducer.fold,
                  partition, job.local, leftovers, stream.alarm);
}

} // namespace

ad_status reduce_lists(Stream &stream, const ListReduction &job, int64_t *ends)
{
    return with_reducer(job.x.dtype, job.how, job.out,
                        [&](auto reducer) { return run(stream, reducer, job, ends); });
}

} // namespace arrayd
