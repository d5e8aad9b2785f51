// Reduces lists of any shape: each tile of the partition on its own, then the lists that cross
// tiles. Every order is fixed by the offsets alone, so floats repeat.
#include "kernels/cuda/device/tuning.cuh"
#include "kernels/cuda/jit/fusion.cuh"
#include "kernels/cuda/reduce/reduce.cuh"
#include "kernels/cuda/reduce/reduce_tile.cuh"

namespace arrayd
{
namespace
{

constexpr char REDUCE_TILES[] = "reduce_tiles";

// From this mean length on, the items are most of the traffic.
constexpr int LONG_LIST = 8;

// With fewer tiles, keeping a plan costs more than searching again.
constexpr int MIN_PLANNED_TILES = 1024;

// A list that crosses up to this many tiles is joined by a thread; up to JOIN_THREADS, by a warp;
// more, by a block, of whose tiles only one can then end such a list.
constexpr int THREAD_JOIN_TILES = 8;

template <class Fold, class Total>
__device__ Total merge_strided(const Total *totals, int64_t first, int64_t end, int stride)
{
    Total total = Fold::empty();
#pragma unroll 8
    for (int64_t i = first; i < end; i += stride)
        total = Fold::merge(total, totals[i]);
    return total;
}

// Gives every thread the merge of all their totals.
template <class Fold, class Total>
__device__ Total merge_block(Total total)
{
    __shared__ Total warp_totals[JOIN_THREADS / WARP];
    auto merge = [](Total a, Total b) { return Fold::merge(a, b); };
    total = warp_reduce(total, merge);
    if (lane_id() == 0)
        warp_totals[warp_id()] = total;
    __syncthreads();
    return warp_reduce(warp_totals[lane_id()], merge);
}

// A thread's share of the tails from `first`, which lies in an earlier block, to before `end`,
// which lies in this one. The GPU has started the blocks between, so it is safe to wait for them.
template <class Fold, class Total>
__device__ Total share_of_tails(const Leftovers<Total> &leftovers, int64_t first, int64_t end)
{
    int64_t block = first / JOIN_THREADS + 1,
            own = blockIdx.x * int64_t{JOIN_THREADS} + threadIdx.x;
    first += threadIdx.x;
    Total share = Fold::merge(first < block * JOIN_THREADS ? leftovers.tails[first] : Fold::empty(),
                              own < end ? leftovers.tails[own] : Fold::empty());
    for (block += threadIdx.x; block < blockIdx.x; block += JOIN_THREADS) {
        for (unsigned is_there = false; !is_there;) {
            asm volatile("ld.acquire.gpu.u32 %0, [%1];"
                         : "=r"(is_there)
                         : "l"(leftovers.has_span + block)
                         : "memory");
        }
        share = Fold::merge(share, leftovers.spans[block]);
    }
    return share;
}

// One thread for each tile finishes the first list that ends there.
template <class Fold>
__global__ void __launch_bounds__(JOIN_THREADS, 1)
    join_tiles(Fold fold, Partition partition, bool local,
               Leftovers<typename Fold::Total> leftovers)
{
    using Total = typename Fold::Total;
    __shared__ int64_t longest[2];
    auto merge = [](Total a, Total b) { return Fold::merge(a, b); };
    wait_for_earlier_kernels();

    // Most lists need no more than these loads, which are in flight together.
    int64_t tile = blockIdx.x * int64_t{JOIN_THREADS} + threadIdx.x;
    int64_t nearest = min(tile, partition.tile_count - 1);
    Tile own = tile > 0 && tile == nearest ? partition.tiles[tile] : Tile{};
    Total head = leftovers.heads[nearest], before = leftovers.tails[max(nearest - 1, int64_t{0})];
    if (partition.error_flag.is_raised())
        return;
    bool has_list = own.lists > 0;
    int64_t base = local && has_list ? partition.lists[own.from.list] : 0;

    // Only a block in which no list ends can be asked for its span.
    bool is_spanned = !__syncthreads_or(has_list);
    Total span = is_spanned ? merge_block<Fold>(leftovers.tails[nearest]) : Fold::empty();
    if (threadIdx.x == 0 && blockIdx.x + 1 < gridDim.x) {
        leftovers.spans[blockIdx.x] = span;
        unsigned *has_span = leftovers.has_span + blockIdx.x;
        if (is_spanned)
            asm volatile("st.release.gpu.u32 [%0], 1;" ::"l"(has_span) : "memory");
        else
            *has_span = true; // so that no wait can be endless, whatever the offsets
    }
    if (is_spanned)
        return;

    int reach = has_list ? own.reach : 0;
    bool by_block = reach > JOIN_THREADS, by_warp = reach > THREAD_JOIN_TILES && !by_block;
    int64_t first = tile - reach;
    Total total = Fold::empty();
    if (reach > 0 && reach <= THREAD_JOIN_TILES)
        total = merge(merge_strided<Fold>(leftovers.tails, first, tile - 1, 1), before);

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
        Total all = merge_block<Fold>(share_of_tails<Fold>(leftovers, longest[0], longest[1]));
        if (by_block)
            total = all;
    }

    if (has_list)
        fold.store(own.from.list, merge(total, head), base);
}

template <class Reducer>
ad_status run(Stream &stream, const Reducer &reducer, const ListReduction &job, int64_t *ends)
{
    using Work = ReduceTile<Reducer>;
    using Item = typename Reducer::Item;
    using Fold = typename Reducer::Fold;
    Partition partition{job.lists, job.x.length, Work::UNITS, Work::LIST_WEIGHT, ends};
    int64_t tiles = partition.count_tiles(job.items);
    bool items_dominate = sizeof(Item) > 1 && job.items >= LONG_LIST * job.lists.count;
    Fusion fusion(stream);
    AD_TRY((fusion.find<REDUCE_TILES, Reducer>(
        job.source, {tiles, job.items / tiles / BLOCK, items_dominate})));
    if (fusion.is_declined())
        return AD_OK;
    AD_TRY(partition.find_tiles(stream, job.items, job.plan));

    int64_t spans = ad_ceil_div(tiles, JOIN_THREADS);
    Leftovers<typename Fold::Total> leftovers{};
    if (partition.tiles) {
        AD_TRY(stream.scratch(2 * (tiles + spans), &leftovers.heads));
        leftovers.tails = leftovers.heads + tiles;
        leftovers.spans = leftovers.tails + tiles;
        leftovers.has_span = reinterpret_cast<unsigned *>(leftovers.spans + spans);
    }
    // A GPU that is not full waits for single tiles, which more threads finish sooner.
    const Device &device = stream.device();
    Tuning tuning = tuning_for(device.capability);
    bool is_full = tiles >= REDUCE_RESIDENT / BLOCK * device.multiprocessors;
    int threads = is_full && !fusion.is_fused() ? tuning.list_threads : BLOCK;
    int tile_bytes = Work::BYTES * (fusion.bytes_read_for_item() > int{sizeof(Item)} ? 2 : 1);
    Lookahead ahead{fusion.is_fused() ? 0 : tuning.prefetching_lists,
                    1 + device.prefetch_bytes / tile_bytes};
    AD_TRY(fusion.launch(reduce_tiles<const Item *, Reducer>, {tiles, threads},
                         static_cast<const Item *>(job.x.data), reducer, partition, job.local,
                         leftovers, ahead, job.plan.data && !job.plan.filled));
    if (!partition.tiles)
        return AD_OK;
    return launch(stream, join_tiles<Fold>, Grid{spans, JOIN_THREADS}.early(), reducer.fold,
                  partition, job.local, leftovers);
}

template <class F>
ad_status with_list_reducer(ad_dtype dtype, const ad_reduction &how, ad_span out, F f)
{
    if (how.op != AD_MIN && how.op != AD_MAX)
        return with_reducer(dtype, how, out, f);
    return with_item(dtype, [&](auto item) {
        return f(LeastKey<decltype(item)>{{dtype, how, out.data}});
    });
}

} // namespace

ad_status size_plan(ad_size_plan_job &job)
{
    return with_list_reducer(job.dtype, job.how, {}, [&](auto reducer) {
        using Work = ReduceTile<decltype(reducer)>;
        Partition partition{{nullptr, job.lists.count}, 0, Work::UNITS, Work::LIST_WEIGHT};
        int64_t tiles = partition.count_tiles(job.lists.last - job.lists.first);
        if (tiles >= MIN_PLANNED_TILES)
            job.plan = {int64_t{Work::UNITS} << 32 | Work::LIST_WEIGHT, tiles * sizeof(Tile)};
        return AD_OK;
    });
}

ad_status reduce_lists(Stream &stream, const ListReduction &job, int64_t *ends)
{
    return with_list_reducer(job.x.dtype, job.how, job.out,
                             [&](auto reducer) { return run(stream, reducer, job, ends); });
}

} // namespace arrayd
