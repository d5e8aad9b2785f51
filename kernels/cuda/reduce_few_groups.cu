// Reduces by unsorted parents when a table of all groups fits in shared memory. Each warp keeps
// its own table and takes fixed batches of items, so there are no atomics and floats repeat.
#include "kernels/cuda/reduce.cuh"
#include "kernels/cuda/reducers.cuh"
#include "kernels/cuda/warp.cuh"

namespace arrayd
{
namespace
{

constexpr int MAX_WARPS = 24; // in the one block that a multiprocessor runs
constexpr int MIN_WARPS = 3;  // with fewer, sorting is faster
constexpr int MAX_GROUP_BITS = 14;
constexpr int ROWS = 6; // loads of 32 items in a batch; two batches are in flight

template <class Item>
struct Batch {
    Item items[ROWS];
    uint64_t parent_words[ROWS];

    __device__ void load(const Item *x, Integers parents, int64_t first, int64_t length)
    {
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            int64_t i = min(first + row * WARP, length - 1);
            items[row] = __ldg(x + i);
            parent_words[row] = parents.word_of(i);
        }
    }
};

// The active lanes of the same group as this one. A vote for each bit beats __match_any_sync.
__device__ unsigned peers_of(unsigned group, int group_bits, bool active)
{
    unsigned peers = __ballot_sync(ALL_LANES, active);
#pragma unroll
    for (int bit = 0; bit < MAX_GROUP_BITS; bit++) {
        if (bit % 2 == 0 && bit >= group_bits)
            break;
        bool set = group >> bit & 1;
        unsigned voters = __ballot_sync(ALL_LANES, set);
        peers &= set ? voters : ~voters;
    }
    return active ? peers : 0;
}

// Leaves the merge of each group's totals in its lowest lane, by pointer jumping.
template <class Fold, class Total>
__device__ Total merge_peers(Total total, unsigned peers)
{
    int next = __ffs(peers & ~lanes_up_to()) - 1;
    while (__any_sync(ALL_LANES, next >= 0)) {
        Total later = from_lane(total, next);
        int after_next = from_lane(next, next);
        if (next >= 0) {
            total = Fold::merge(total, later);
            next = after_next;
        }
    }
    return total;
}

template <class Reducer>
__global__ void __launch_bounds__(MAX_WARPS *WARP)
    fill_tables(Reducer reducer, const typename Reducer::Item *x, Integers parents, int64_t length,
                int groups, typename Reducer::Fold::Total *block_tables, Alarm alarm)
{
    using Fold = typename Reducer::Fold;
    using Total = typename Fold::Total;
    extern __shared__ uint4 shared[];
    Total *tables = reinterpret_cast<Total *>(shared), *table = tables + warp_id() * groups;
    for (int group = lane_id(); group < groups; group += WARP)
        table[group] = Fold::empty();
    __syncwarp();

    int warps = blockDim.x / WARP, group_bits = 32 - __clz(groups - 1);
    int64_t start = (int64_t{blockIdx.x} * warps + warp_id()) * (ROWS * WARP);
    int64_t step = int64_t{gridDim.x} * warps * (ROWS * WARP);
    Batch<typename Reducer::Item> coming;
    if (start < length)
        coming.load(x, parents, start + lane_id(), length);
    for (; start < length; start += step) {
        auto batch = coming;
        coming.load(x, parents, start + step + lane_id(), length);
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            int64_t i = start + row * WARP + lane_id();
            uint64_t group = parents.extract(batch.parent_words[row], i);
            if (i < length && group >= groups)
                alarm.raise(i);
            bool active = i < length && group < groups;
            unsigned peers = peers_of(group, group_bits, active);
            Total total = reducer.widen(reducer.lift(batch.items[row], 0), {i, 1});
            total = merge_peers<Fold>(total, peers);
            if (active && !(peers & lanes_below()))
                table[group] = Fold::merge(table[group], total);
            __syncwarp();
        }
    }
    __syncthreads();

    for (int group = threadIdx.x; group < groups; group += blockDim.x) {
        Total total = tables[group];
        for (int warp = 1; warp < warps; warp++)
            total = Fold::merge(total, tables[warp * groups + group]);
        if (gridDim.x == 1)
            reducer.fold.store(group, total, 0);
        else
            block_tables[group * gridDim.x + blockIdx.x] = total;
    }
}

// A warp for each group.
template <class Fold>
__global__ void __launch_bounds__(BLOCK)
    merge_tables(Fold fold, const typename Fold::Total *block_tables, int blocks, int groups)
{
    using Total = typename Fold::Total;
    int group = blockIdx.x * BLOCK_WARPS + warp_id();
    if (group >= groups)
        return;
    Total total = Fold::empty();
    for (int block = lane_id(); block < blocks; block += WARP)
        total = Fold::merge(total, block_tables[group * blocks + block]);
    total = warp_reduce(total, [](Total a, Total b) { return Fold::merge(a, b); });
    if (lane_id() == 0)
        fold.store(group, total, 0);
}

template <class Reducer>
ad_status run(Stream &stream, const Reducer &reducer, ad_span x, ad_span parents, int64_t groups,
              bool &fits)
{
    using Fold = typename Reducer::Fold;
    const Device &device = stream.device();
    int64_t room = device.max_shared_bytes / sizeof(typename Fold::Total) / groups;
    fits = room >= MIN_WARPS && groups <= 1 << MAX_GROUP_BITS;
    if (!fits)
        return AD_OK;

    int64_t batches = ad_max(1, ad_ceil_div(x.length, ROWS * WARP));
    int warps = ad_min(ad_min(room, MAX_WARPS), batches);
    int blocks = ad_min(ad_ceil_div(batches, warps), device.multiprocessors);
    typename Fold::Total *block_tables;
    AD_TRY(stream.scratch(blocks * groups, &block_tables));
    AD_TRY(launch(stream, fill_tables<Reducer>,
                  {blocks, warps * WARP, warps * groups * sizeof *block_tables}, reducer,
                  static_cast<const typename Reducer::Item *>(x.data), Integers(parents), x.length,
                  int(groups), block_tables, stream.alarm));
    if (blocks == 1)
        return AD_OK;
    return launch(stream, merge_tables<Fold>, {ad_ceil_div(groups, BLOCK_WARPS)}, reducer.fold,
                  block_tables, blocks, int(groups));
}

} // namespace

ad_status reduce_few_groups(Stream &stream, const GroupReduction &job, bool *fits)
{
    return with_reducer(job.x.dtype, job.how, job.out, [&](auto reducer) {
        return run(stream, reducer, job.x, job.parents, job.out.length, *fits);
    });
}

} // namespace arrayd
