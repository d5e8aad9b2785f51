// Reduces along an axis of a few items, with a thread for each result.
#include "kernels/cuda/divider.cuh"
#include "kernels/cuda/reduce.cuh"
#include "kernels/cuda/reducers.cuh"

namespace arrayd
{
namespace
{

constexpr int BATCH = 4; // results for each thread, whose loads are in flight together

template <class Reducer>
__global__ void __launch_bounds__(BLOCK)
    reduce_lines(Reducer reducer, const typename Reducer::Item *x, int64_t lines, int length,
                 Divider<int64_t> inner)
{
    int64_t first = blockIdx.x * int64_t{BLOCK * BATCH} + threadIdx.x;
    const typename Reducer::Item *items[BATCH];
    typename Reducer::Part parts[BATCH];
#pragma unroll
    for (int b = 0; b < BATCH; b++) {
        int64_t outer = min(first + b * BLOCK, lines - 1), column = inner.split(outer);
        items[b] = x + outer * length * inner.divisor + column;
        parts[b] = reducer.lift(__ldg(items[b]), 0);
    }
#pragma unroll 2
    for (int place = 1; place < length; place++) {
#pragma unroll
        for (int b = 0; b < BATCH; b++)
            parts[b] =
                reducer.join(parts[b], reducer.lift(__ldg(items[b] += inner.divisor), place));
    }
#pragma unroll
    for (int b = 0; b < BATCH; b++) {
        if (first + b * BLOCK < lines)
            reducer.fold.store(first + b * BLOCK, reducer.widen(parts[b], {0, length}), 0);
    }
}

} // namespace

ad_status reduce_short_axis(Stream &stream, const ad_reduce_job &job, ad_span out)
{
    return with_reducer(job.x.dtype, job.how, out, [&](auto reducer) {
        using Reducer = decltype(reducer);
        return launch(stream, reduce_lines<Reducer>, {ad_ceil_div(out.length, BLOCK * BATCH)},
                      reducer, static_cast<const typename Reducer::Item *>(job.x.data), out.length,
                      static_cast<int>(job.axis.length), Divider<int64_t>(job.axis.inner));
    });
}

} // namespace arrayd
