// Maps items to unsigned keys that order as the request wants, so that one kernel serves both
// directions, both signs, and every treatment of NaN.
#pragma once

#include "kernels/cuda/device/items.cuh"

#include <cmath>

namespace arrayd
{

struct Order {
    bool descending;
    bool nan_first;
    bool equal_zeros; // or else -0 keeps a key of its own, and so survives value()
};

template <class Item>
using KeyOf = std::conditional_t<sizeof(Item) == sizeof(uint64_t), uint64_t, uint32_t>;

// Keys use only as many bits as items have.
template <class Item>
constexpr KeyOf<Item> HIGHEST_KEY = ALL_ONES<uint64_t> >> (64 - 8 * sizeof(Item));

template <class Item, bool = is_float<Item>>
struct OrderKey {
    using Key = KeyOf<Item>;
    Key flip;

    OrderKey(ad_dtype dtype, Order order)
        : flip(Signedness(dtype).sign_bit ^ (order.descending ? ALL_ONES<Item> : 0))
    {
    }

    __host__ __device__ Key operator()(Item item) const { return item ^ flip; }
    __device__ Item value(Key key) const { return key ^ flip; }
};

// NaN's key is all zeros or all ones, which no number has.
template <class Item>
struct OrderKey<Item, true> {
    using Key = KeyOf<Item>;
    static constexpr int SIGN = 8 * sizeof(Key) - 1;
    Item direction, zero;
    Key shift; // 1 wraps NaN's key round from the last place to the first

    OrderKey(ad_dtype, Order order)
        : direction(order.descending ? -1 : 1), zero(order.equal_zeros ? 0.0 : -0.0),
          shift(order.nan_first)
    {
    }

    __host__ __device__ Key operator()(Item item) const
    {
        // Adding +0 turns -0 into +0, and adding -0 changes nothing.
        auto bits = bit_cast<std::make_signed_t<Key>>(std::fma(item, direction, zero));
        Key key = bits ^ ((bits >> SIGN) | Key{1} << SIGN);
#ifdef __CUDA_ARCH__
        // CUDA's float32 arithmetic has one NaN, 0x7fffffff, whose key is all ones already.
        if constexpr (sizeof(Item) == sizeof(float))
            return key + shift;
#endif
        return (item == item ? key : ALL_ONES<Key>)+shift;
    }

    __device__ Item value(Key key) const
    {
        key -= shift;
        return bit_cast<Item>(key >> SIGN ? key ^ Key{1} << SIGN : ~key) * direction;
    }
};

// The same by integer arithmetic, which needs no widening.
template <>
struct OrderKey<Half, true> {
    using Key = KeyOf<Half>;
    uint16_t flip, zero_key, infinity, nan_key; // `zero_key` is what -0 has once it is flipped

    OrderKey(ad_dtype dtype, Order order)
        : flip(order.descending ? AD_HALF_SIGN : 0),
          zero_key(order.equal_zeros ? AD_HALF_SIGN : AD_HALF_MAGNITUDE),
          infinity(HalfFormat(dtype).infinity()), nan_key(order.nan_first ? 0 : HIGHEST_KEY<Half>)
    {
    }

    __host__ __device__ Key operator()(Half item) const
    {
        Key bits = item.bits ^ flip;
        Key key = bits ^ (bits & AD_HALF_SIGN ? HIGHEST_KEY<Half> : Key{AD_HALF_SIGN});
        key = bits == AD_HALF_SIGN ? zero_key : key;
        return (bits & AD_HALF_MAGNITUDE) > infinity ? nan_key : key;
    }

    __device__ Half value(Key key) const
    {
        return {static_cast<uint16_t>((key & AD_HALF_SIGN ? key ^ AD_HALF_SIGN : ~key) ^ flip)};
    }
};

// What min gives for no items, or max if `descending`.
template <class Item>
Item last_in_order(ad_dtype dtype, bool descending)
{
    if constexpr (is_float<Item>)
        return HalfFormat(dtype).narrow<Item>(descending ? -INFINITY : INFINITY);
    else if (dtype == AD_BOOL)
        return !descending;
    else
        return Signedness(dtype).sign_bit ^ (descending ? 0 : ALL_ONES<Item>);
}

} // namespace arrayd
