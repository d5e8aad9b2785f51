// Gathers along one axis, checking each index in the pass that uses it.
#include "kernels/cuda/divider.cuh"
#include "kernels/cuda/index_rule.cuh"
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/units.cuh"

using namespace arrayd;

namespace
{

struct Shape {
    int64_t units; // of the output
    Divider<int64_t> row_units, index_length;
};

// FLAT is a 1-D take of single units, which needs no division.
template <class Unit, bool FLAT>
__global__ void __launch_bounds__(BLOCK)
    take_units(const Unit *__restrict__ x, Integers index, IndexRule rule, Shape shape, Unit fill,
               Unit *__restrict__ out)
{
    constexpr int BATCH = FLAT ? UNIT_BATCH<Unit> : 4;
    int64_t first = blockIdx.x * int64_t{BLOCK * BATCH} + threadIdx.x;

    int64_t place[BATCH], base[BATCH], row[BATCH];
#pragma unroll
    for (int k = 0; k < BATCH; k++) {
        place[k] = min(first + k * BLOCK, shape.units - 1);
        base[k] = 0;
        if constexpr (!FLAT) {
            int64_t outer = place[k], column = shape.row_units.split(outer);
            place[k] = shape.index_length.split(outer);
            base[k] = outer * rule.length * shape.row_units.divisor + column;
        }
        row[k] = index[place[k]];
    }
#pragma unroll
    for (int k = 0; k < BATCH; k++)
        row[k] = rule(row[k], place[k]);

    Unit units[BATCH];
#pragma unroll
    for (int k = 0; k < BATCH; k++)
        units[k] = x[base[k] + max(row[k], int64_t{0}) * (FLAT ? 1 : shape.row_units.divisor)];
#pragma unroll
    for (int k = 0; k < BATCH; k++) {
        if (first + k * BLOCK < shape.units)
            out[first + k * BLOCK] = row[k] < 0 ? fill : units[k];
    }
}

template <class Unit>
ad_status run(Stream &stream, const ad_take_job &job, IndexRule rule, int64_t row_units)
{
    Shape shape{job.axis.outer * job.index.length * row_units, Divider<int64_t>(row_units),
                Divider<int64_t>(job.index.length)};
    bool flat = shape.units == job.index.length;
    return launch(stream, flat ? take_units<Unit, true> : take_units<Unit, false>,
                  {ad_ceil_div(shape.units, BLOCK * (flat ? UNIT_BATCH<Unit> : 4))},
                  static_cast<const Unit *>(job.x.data), Integers(job.index), rule, shape,
                  repeat_item<Unit>(job.fill, ad_dtype_width(job.x.dtype)),
                  static_cast<Unit *>(job.out));
}

} // namespace

ad_status ad_cuda_take(ad_stream *base, ad_take_job *job)
{
    Stream &stream = Stream::of(base);
    IndexRule rule{uint64_t(job->axis.length), job->mode, ad_dtype_is_signed(job->index.dtype),
                   stream.alarm};
    int64_t row_bytes = job->axis.inner * ad_dtype_width(job->x.dtype);
    job->first_bad = AD_NONE_BAD;
    AD_TRY(with_unit(unit_width(row_bytes), [&](auto unit) {
        return run<decltype(unit)>(stream, *job, rule, row_bytes / sizeof unit);
    }));
    return rule.can_raise() ? stream.wait_for_alarm(&job->first_bad) : AD_OK;
}

ad_status arrayd::copy_rows(ad_stream *stream, const void *x, int64_t row_bytes, ad_span rows,
                            void *out)
{
    if (rows.length == 0 || row_bytes == 0)
        return AD_OK;
    ad_span bytes{const_cast<void *>(x), 0, AD_UINT8};
    ad_take_job job{bytes, {1, INT64_MAX / row_bytes, row_bytes}, rows, AD_CLIP, {}, out};
    return ad_cuda_take(stream, &job);
}
