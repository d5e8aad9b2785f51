// The kernel of reduce_rows.cu, on a loader.
#pragma once

#include "kernels/cuda/device/warp.cuh"
#include "kernels/cuda/reduce/reduce_strided.cuh"

namespace arrayd
{

// The total of items first..first+length-1 of a row, in thread 0.
template <class Reducer, class Loader>
__device__ auto reduce_slab(const Reducer &reducer, const Loader &x, int64_t row_start,
                            int64_t first, int length)
{
    using Fold = typename Reducer::Fold;
    using Total = typename Fold::Total;
    __shared__ Total warp_totals[BLOCK_WARPS];
    auto merge = [](Total a, Total b) { return Fold::merge(a, b); };

    int count = (length - int(threadIdx.x) + BLOCK - 1) / BLOCK;
    first += threadIdx.x;
    Total total = Fold::empty();
    if (count > 0)
        total =
            reducer.widen(reduce_strided(reducer, items_from(x, row_start + first), BLOCK, count),
                          {first, count, BLOCK});

    total = warp_reduce(total, merge);
    if (lane_id() == 0)
        warp_totals[warp_id()] = total;
    __syncthreads();
    for (int warp = 1; threadIdx.x == 0 && warp < BLOCK_WARPS; warp++)
        total = merge(total, warp_totals[warp]);
    return total;
}

template <class Loader, class Reducer>
__global__ void __launch_bounds__(BLOCK)
    reduce_row_slabs(const __grid_constant__ Loader x, Reducer reducer, int64_t length,
                     int slab_length, unsigned slabs, typename Reducer::Fold::Total *slab_totals)
{
    if constexpr (is_totals<Reducer>)
        wait_for_earlier_kernels();
    unsigned row = slabs == 1 ? blockIdx.x : blockIdx.x / slabs, slab = blockIdx.x - row * slabs;
    int64_t first = int64_t{slab} * slab_length;
    auto total =
        reduce_slab(reducer, x, row * length, first, min(length - first, int64_t{slab_length}));
    if (threadIdx.x == 0 && slabs == 1)
        reducer.fold.store(row, total, 0);
    else if (threadIdx.x == 0)
        slab_totals[blockIdx.x] = total;
}

} // namespace arrayd
