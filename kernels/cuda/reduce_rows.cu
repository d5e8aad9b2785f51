// Reduces contiguous rows that are long or few, with a block for each slab of a row. It is also
// the shortest kernel that there is, which makes it the one for small requests.
#include "kernels/cuda/reduce.cuh"
#include "kernels/cuda/reduce_strided.cuh"
#include "kernels/cuda/warp.cuh"

namespace arrayd
{
namespace
{

// Slabs shrink until there are this many, which fill any GPU several times over.
constexpr int ENOUGH_SLABS = 4096;
constexpr int MIN_SLAB = 16 * BLOCK, MAX_SLAB = 64 * BLOCK;

template <class Reducer>
__global__ void __launch_bounds__(BLOCK)
    reduce_row_slabs(Reducer reducer, const typename Reducer::Item *__restrict__ x, int64_t length,
                     int slab_length, unsigned slabs, typename Reducer::Fold::Total *slab_totals)
{
    using Fold = typename Reducer::Fold;
    using Total = typename Fold::Total;
    __shared__ Total warp_totals[BLOCK_WARPS];
    auto merge = [](Total a, Total b) { return Fold::merge(a, b); };

    unsigned row = slabs == 1 ? blockIdx.x : blockIdx.x / slabs, slab = blockIdx.x - row * slabs;
    int64_t first = int64_t{slab} * slab_length + threadIdx.x;
    int count = (min(length - first, int64_t{slab_length}) + BLOCK - 1) / BLOCK;
    Total total = Fold::empty();
    if (count > 0) {
        total = reducer.widen(reduce_strided(reducer, x + row * length + first, BLOCK, count),
                              {first, count, BLOCK});
    }

    total = warp_reduce(total, merge);
    if (lane_id() == 0)
        warp_totals[warp_id()] = total;
    __syncthreads();
    if (threadIdx.x > 0)
        return;
    for (int warp = 1; warp < BLOCK_WARPS; warp++)
        total = merge(total, warp_totals[warp]);
    if (slabs == 1)
        reducer.fold.store(row, total, 0);
    else
        slab_totals[blockIdx.x] = total;
}

template <class Reducer>
ad_status run(Stream &stream, const Reducer &reducer, const void *x, int64_t rows, int64_t length)
{
    using Fold = typename Reducer::Fold;
    int slab_length = MAX_SLAB;
    while (slab_length > MIN_SLAB && rows * ad_ceil_div(length, slab_length) < ENOUGH_SLABS)
        slab_length /= 2;
    int64_t slabs = ad_max(1, ad_ceil_div(length, slab_length));

    typename Fold::Total *slab_totals = nullptr;
    if (slabs > 1)
        AD_TRY(stream.scratch(rows * slabs, &slab_totals));
    AD_TRY(launch(stream, reduce_row_slabs<Reducer>, {rows * slabs}, reducer,
                  static_cast<const typename Reducer::Item *>(x), length, slab_length,
                  static_cast<unsigned>(slabs), slab_totals));
    return slabs == 1 ? AD_OK : run(stream, Totals<Fold>{reducer.fold}, slab_totals, rows, slabs);
}

} // namespace

ad_status reduce_rows(Stream &stream, const ad_reduce_job &job, ad_span out)
{
    return with_reducer(job.x.dtype, job.how, out, [&](auto reducer) {
        return run(stream, reducer, job.x.data, job.axis.outer, job.axis.length);
    });
}

} // namespace arrayd
