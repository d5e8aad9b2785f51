// CUB's device primitives behind one C signature, for peers/cub.py to call through ctypes.
#include <cstdint>
#include <limits>

#include <cub/device/device_adjacent_difference.cuh>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_segmented_sort.cuh>
#include <cub/device/device_select.cuh>
#include <cub/version.cuh>
#include <thrust/iterator/counting_iterator.h>

// The releases whose segmented reduction is known to take a segment-size hint.
#define HAS_SIZE_HINT (CUB_VERSION >= 300500)
#if HAS_SIZE_HINT
#include <cub/device/device_segmented_scan.cuh>
#endif

// Mirrored by Job in peers/cub.py.
struct Job {
    const void *x;
    const void *guide;        // Offsets, parents or a mask.
    const int64_t *positions; // 0, 1, 2, ... for an argsort to carry along.
    void *out;
    void *spare; // Outputs that CUB insists on and the benchmark does not read.
    int64_t items;
    int64_t groups;  // Lists or bins.
    int64_t longest; // The longest list.

    const float *floats() const { return static_cast<const float *>(x); }
    const int64_t *offsets() const { return static_cast<const int64_t *>(guide); }
    const bool *mask() const { return static_cast<const bool *>(guide); }
    float *out_floats() const { return static_cast<float *>(out); }
    int64_t *out_positions() const { return static_cast<int64_t *>(out); }
    int64_t *count() const { return static_cast<int64_t *>(spare); }
};

#define EXPORT extern "C" __attribute__((visibility("default")))

// As in CUB, a call without scratch only sets `bytes`.
#define PEER(name) EXPORT int name(void *scratch, size_t &bytes, const Job &job)

template <class In, class Out, class Op>
static int reduce_lists(void *scratch, size_t &bytes, const Job &job, In in, Op op, Out identity)
{
    Out *out = static_cast<Out *>(job.out);
#if HAS_SIZE_HINT
    // DeviceSegmentedReduce always passes 0 for the hint; cuda.compute passes it here, as we do.
    return cub::detail::segmented_reduce::dispatch(scratch, bytes, in, out, job.groups,
                                                   job.offsets(), job.offsets() + 1, op, identity,
                                                   static_cast<size_t>(job.longest), nullptr);
#else
    return cub::DeviceSegmentedReduce::Reduce(scratch, bytes, in, out, job.groups, job.offsets(),
                                              job.offsets() + 1, op, identity);
#endif
}

// Writes an (int position, value) pair for each list, as DeviceSegmentedReduce::ArgMin does.
template <class T, class Op>
static int locate_in_lists(void *scratch, size_t &bytes, const Job &job, Op op, T worst)
{
    cub::ArgIndexInputIterator<const T *, int, T> in(static_cast<const T *>(job.x));
    return reduce_lists(scratch, bytes, job, in, op,
                        cub::KeyValuePair<int, T>(std::numeric_limits<int>::max(), worst));
}

#define LIST_PEERS(dtype, T, Total)                                                                \
    PEER(lists_sum_##dtype)                                                                        \
    {                                                                                              \
        return reduce_lists(scratch, bytes, job, static_cast<const T *>(job.x),                    \
                            cuda::std::plus<>{}, Total{0});                                        \
    }                                                                                              \
    PEER(lists_argmin_##dtype)                                                                     \
    {                                                                                              \
        return locate_in_lists(scratch, bytes, job, cub::ArgMin{}, std::numeric_limits<T>::max()); \
    }

LIST_PEERS(float32, float, float)
LIST_PEERS(float64, double, double)
LIST_PEERS(int32, int32_t, int64_t)
LIST_PEERS(int64, int64_t, int64_t)
LIST_PEERS(int16, int16_t, int64_t)
LIST_PEERS(int8, int8_t, int64_t)

constexpr float infinity = std::numeric_limits<float>::infinity();

PEER(lists_argmax_float32)
{
    return locate_in_lists(scratch, bytes, job, cub::ArgMax{}, -infinity);
}

PEER(lists_min_float32)
{
    return reduce_lists(scratch, bytes, job, job.floats(), cuda::minimum<>{}, infinity);
}

PEER(lists_max_float32)
{
    return reduce_lists(scratch, bytes, job, job.floats(), cuda::maximum<>{}, -infinity);
}

PEER(lists_prod_float32)
{
    return reduce_lists(scratch, bytes, job, job.floats(), cuda::std::multiplies<>{}, 1.0f);
}

#if HAS_SIZE_HINT
PEER(rows_sum)
{
    return cub::DeviceSegmentedReduce::Sum(scratch, bytes, job.floats(), job.out_floats(),
                                           job.groups, static_cast<int>(job.longest));
}

PEER(lists_scan)
{
    return cub::DeviceSegmentedScan::InclusiveSegmentedSum(scratch, bytes, job.floats(),
                                                           job.out_floats(), job.offsets(),
                                                           job.offsets() + 1, job.groups);
}
#endif

PEER(runs_sum)
{
    return cub::DeviceReduce::ReduceByKey(scratch, bytes, job.offsets(), job.count() + 1,
                                          job.floats(), job.out_floats(), job.count(),
                                          cuda::std::plus<>{}, static_cast<int>(job.items));
}

PEER(flat_sum)
{
    return cub::DeviceReduce::Sum(scratch, bytes, job.floats(), job.out_floats(), job.items);
}

PEER(flat_argmin)
{
    return cub::DeviceReduce::ArgMin(scratch, bytes, job.floats(), static_cast<float *>(job.spare),
                                     job.out_positions(), job.items);
}

PEER(flat_scan)
{
    return cub::DeviceScan::InclusiveSum(scratch, bytes, job.floats(), job.out_floats(), job.items);
}

PEER(flat_diff)
{
    return cub::DeviceAdjacentDifference::SubtractLeftCopy(
        scratch, bytes, job.floats(), job.out_floats(), job.items, cuda::std::minus<>{});
}

PEER(flat_filter)
{
    return cub::DeviceSelect::Flagged(scratch, bytes, job.floats(), job.mask(), job.out_floats(),
                                      job.count(), job.items);
}

PEER(flat_nonzero)
{
    return cub::DeviceSelect::Flagged(scratch, bytes, thrust::counting_iterator<int64_t>(0),
                                      job.mask(), job.out_positions(), job.count(), job.items);
}

PEER(unit_histogram)
{
    return cub::DeviceHistogram::HistogramEven(
        scratch, bytes, job.floats(), static_cast<int *>(job.out), static_cast<int>(job.groups) + 1,
        0.0f, 1.0f, static_cast<int>(job.items));
}

PEER(flat_sort)
{
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, job.floats(), job.out_floats(),
                                          static_cast<int>(job.items));
}

PEER(flat_argsort)
{
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, job.floats(),
                                           static_cast<float *>(job.spare), job.positions,
                                           job.out_positions(), static_cast<int>(job.items));
}

PEER(lists_sort)
{
    return cub::DeviceSegmentedSort::StableSortKeys(scratch, bytes, job.floats(), job.out_floats(),
                                                    job.items, job.groups, job.offsets(),
                                                    job.offsets() + 1);
}

PEER(lists_argsort)
{
    return cub::DeviceSegmentedSort::StableSortPairs(
        scratch, bytes, job.floats(), static_cast<float *>(job.spare), job.positions,
        job.out_positions(), job.items, job.groups, job.offsets(), job.offsets() + 1);
}

EXPORT int cub_version()
{
    return CUB_VERSION;
}
