#include "kernels/cuda/sort/radix_sort.cuh"

#include "kernels/cuda/sort/cub_radix_sort.cuh"

#include <cuda_fp16.h>

namespace arrayd
{

template <class Key>
ad_status sort_keys(Stream &stream, const Key *keys, Key *sorted, int64_t count, int key_bits)
{
    SortRounds rounds(stream, count, key_bits);
    if (rounds.is_one_call()) {
        return rounds.run(stream, [&](void *scratch, size_t &bytes, int begin_bit, int end_bit) {
            return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys, sorted, count, begin_bit,
                                                  end_bit, stream.queue());
        });
    }

    Key *spare;
    AD_TRY(stream.scratch(count, &spare));
    AD_TRY(copy_bytes(stream, sorted, keys, count * sizeof(Key)));
    cub::DoubleBuffer<Key> buffers(sorted, spare);
    AD_TRY(rounds.run(stream, [&](void *scratch, size_t &bytes, int begin_bit, int end_bit) {
        return cub::DeviceRadixSort::SortKeys(scratch, bytes, buffers, count, begin_bit, end_bit,
                                              stream.queue());
    }));
    return buffers.Current() == sorted ? AD_OK
                                       : copy_bytes(stream, sorted, spare, count * sizeof(Key));
}

// A radix sort sees only a sign and a magnitude, so float16's serves bfloat16 too.
template <>
ad_status sort_keys(Stream &stream, const Half *keys, Half *sorted, int64_t count, int key_bits)
{
    return sort_keys(stream, reinterpret_cast<const __half *>(keys),
                     reinterpret_cast<__half *>(sorted), count, key_bits);
}

template ad_status sort_keys(Stream &, const int32_t *, int32_t *, int64_t, int);
template ad_status sort_keys(Stream &, const int64_t *, int64_t *, int64_t, int);
template ad_status sort_keys(Stream &, const float *, float *, int64_t, int);
template ad_status sort_keys(Stream &, const double *, double *, int64_t, int);

} // namespace arrayd
