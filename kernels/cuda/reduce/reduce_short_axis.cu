// Reduces along an axis of a few items, with a thread for each result.
#include "kernels/cuda/device/divider.cuh"
#include "kernels/cuda/reduce/reduce.cuh"
#include "kernels/cuda/reduce/reducers.cuh"

namespace arrayd
{
namespace
{

// Results for each thread, whose loads are in flight together.
template <class Item>
constexpr int BATCH = sizeof(Item) == 8 ? 2 : 4;

template <int LENGTH, class Item>
__device__ void load_row(const Item *x, int64_t row, Item (&items)[LENGTH])
{
    constexpr int PACK = LENGTH % 2 == 0 ? 2 : 1;
#pragma unroll
    for (int place = 0; place < LENGTH; place += PACK) {
        auto pack = Pack<Item, PACK>::load(x, row * LENGTH + place);
#pragma unroll
        for (int i = 0; i < PACK; i++)
            items[place + i] = pack[i];
    }
}

template <int LENGTH, class Item>
__device__ void load_column(const Item *x, int64_t column, const Divider<int64_t> &inner,
                            Item (&items)[LENGTH])
{
    x += column + inner.quotient(column) * (inner.divisor * (LENGTH - 1));
#pragma unroll
    for (int place = 0; place < LENGTH; place++, x += inner.divisor)
        items[place] = __ldg(x);
}

// The length is a constant, because testing it for each item would take longer than the loads.
template <int LENGTH, class Reducer, class Item>
__device__ void reduce_lines_of(const Reducer &reducer, const Item *x, int64_t lines,
                                const Divider<int64_t> &inner)
{
    int64_t first = blockIdx.x * int64_t{BLOCK * BATCH<Item>} + threadIdx.x;
    Item items[BATCH<Item>][LENGTH];
    if (inner.divisor == 1) {
#pragma unroll
        for (int b = 0; b < BATCH<Item>; b++)
            load_row(x, min(first + b * BLOCK, lines - 1), items[b]);
    } else {
#pragma unroll
        for (int b = 0; b < BATCH<Item>; b++)
            load_column(x, min(first + b * BLOCK, lines - 1), inner, items[b]);
    }
#pragma unroll
    for (int b = 0; b < BATCH<Item>; b++) {
        auto part = reducer.lift(items[b][0], 0);
#pragma unroll
        for (int place = 1; place < LENGTH; place++)
            part = reducer.join(part, reducer.lift(items[b][place], place));
        if (first + b * BLOCK < lines)
            reducer.fold.store(first + b * BLOCK, reducer.widen(part, {0, LENGTH}), 0);
    }
}

template <class Reducer, int... LENGTHS>
__global__ void __launch_bounds__(BLOCK)
    reduce_lines(Reducer reducer, const typename Reducer::Item *x, int64_t lines, int length,
                 Divider<int64_t> inner)
{
    static_assert(sizeof...(LENGTHS) == SHORT_AXIS);
    ((length == LENGTHS ? reduce_lines_of<LENGTHS>(reducer, x, lines, inner) : void()), ...);
}

} // namespace

ad_status reduce_short_axis(Stream &stream, const ad_reduce_job &job, ad_span out)
{
    return with_reducer(job.x.dtype, job.how, out, [&](auto reducer) {
        using Reducer = decltype(reducer);
        return launch(stream, reduce_lines<Reducer, 1, 2, 3, 4, 5, 6>,
                      {ad_ceil_div(out.length, BLOCK * BATCH<typename Reducer::Item>)}, reducer,
                      static_cast<const typename Reducer::Item *>(job.x.data), out.length,
                      static_cast<int>(job.axis.length), Divider<int64_t>(job.axis.inner));
    });
}

} // namespace arrayd
