#include "kernels/cuda/radix_sort.cuh"

#include <cub/device/device_radix_sort.cuh>

namespace arrayd
{

template <class Key>
ad_status sort_keys(Stream &stream, const Key *keys, Key *sorted, int64_t count, int key_bits)
{
    return run_cub(stream, [&](void *scratch, size_t &bytes) {
        return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys, sorted, count, 0, key_bits,
                                              stream.queue());
    });
}

template ad_status sort_keys(Stream &, const int32_t *, int32_t *, int64_t, int);
template ad_status sort_keys(Stream &, const int64_t *, int64_t *, int64_t, int);
template ad_status sort_keys(Stream &, const float *, float *, int64_t, int);
template ad_status sort_keys(Stream &, const double *, double *, int64_t, int);

} // namespace arrayd
