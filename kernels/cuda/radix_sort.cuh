// CUB's stable radix sorts. Each instantiation takes seconds to compile, so there are few, in
// files of their own.
#pragma once

#include "kernels/cuda/launch.cuh"

namespace arrayd
{

template <class T>
struct SortBuffers {
    T *current, *spare;

    ad_status allocate(Stream &stream, int64_t count)
    {
        AD_TRY(stream.scratch(count, &current));
        return stream.scratch(count, &spare);
    }
};

// Sorts the current buffers by the low `key_bits`, and swaps each with its spare as need be.
// Key and Value are uint32_t and uint32_t, uint64_t and uint32_t, or, for 2^32 items and more,
// uint64_t and uint64_t.
template <class Key, class Value>
ad_status sort_pairs(Stream &stream, SortBuffers<Key> &keys, SortBuffers<Value> &values,
                     int64_t count, int key_bits);

// Key is int32_t, int64_t, float or double. Zeros are equal, and a NaN goes by its sign bit.
template <class Key>
ad_status sort_keys(Stream &stream, const Key *keys, Key *sorted, int64_t count, int key_bits);

// How many bits the numbers 0..count-1 need; at least 1.
inline int bits_for(int64_t count)
{
    return count <= 2 ? 1 : 64 - __builtin_clzll(count - 1);
}

// Runs a CUB call twice: to size its scratch, then in earnest.
template <class Call>
ad_status run_cub(Stream &stream, Call call)
{
    size_t bytes = 0;
    char *scratch = nullptr;
    AD_TRY(stream.check(call(scratch, bytes)));
    AD_TRY(stream.scratch(bytes, &scratch));
    return stream.check(call(scratch, bytes));
}

} // namespace arrayd
