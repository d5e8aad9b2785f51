#include "kernels/cuda/sort/radix_sort.cuh"

#include "kernels/cuda/sort/cub_radix_sort.cuh"

namespace arrayd
{

template <class Key, class Value>
ad_status sort_pairs(Stream &stream, SortBuffers<Key> &keys, SortBuffers<Value> &values,
                     int64_t count, int key_bits)
{
    cub::DoubleBuffer<Key> cub_keys(keys.current, keys.spare);
    cub::DoubleBuffer<Value> cub_values(values.current, values.spare);
    AD_TRY(SortRounds(stream, count, key_bits)
               .run(stream, [&](void *scratch, size_t &bytes, int begin_bit, int end_bit) {
                   return cub::DeviceRadixSort::SortPairs(scratch, bytes, cub_keys, cub_values,
                                                          static_cast<Value>(count), begin_bit,
                                                          end_bit, stream.queue());
               }));
    keys = {cub_keys.Current(), cub_keys.Alternate()};
    values = {cub_values.Current(), cub_values.Alternate()};
    return AD_OK;
}

template ad_status sort_pairs(Stream &, SortBuffers<uint32_t> &, SortBuffers<uint32_t> &, int64_t,
                              int);
template ad_status sort_pairs(Stream &, SortBuffers<uint64_t> &, SortBuffers<uint32_t> &, int64_t,
                              int);
template ad_status sort_pairs(Stream &, SortBuffers<uint64_t> &, SortBuffers<uint64_t> &, int64_t,
                              int);

} // namespace arrayd
