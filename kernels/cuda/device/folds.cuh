// How the totals of stretches of items merge, and how a total becomes a result. A fold has:
//
//   Total                    enough to stand for any number of items
//   empty()                  the total of none
//   merge(a, b)              commutes, so that callers may pick any fixed order
//   store(at, total, base)   writes result `at`, with positions counted from `base`
#pragma once

#include "kernels/cuda/device/order_key.cuh"

namespace arrayd
{

struct Add {
    static constexpr int NEUTRAL = 0;

    template <class T>
    __device__ T operator()(T a, T b) const
    {
        return a + b;
    }
};

struct Multiply {
    static constexpr int NEUTRAL = 1;

    template <class T>
    __device__ T operator()(T a, T b) const
    {
        return a * b;
    }
};

__device__ inline void store_float(const ad_span &out, int64_t at, double value)
{
    if (out.dtype == AD_FLOAT32)
        static_cast<float *>(out.data)[at] = static_cast<float>(value);
    else if (out.dtype == AD_FLOAT64)
        static_cast<double *>(out.data)[at] = value;
    else
        static_cast<Half *>(out.data)[at] = HalfFormat(out.dtype).narrow<Half>(value);
}

// sum and prod; T is uint64_t or double.
template <class T, class Operator>
struct ArithmeticFold {
    using Total = T;
    ad_span out;
    T initial = Operator::NEUTRAL;

    ArithmeticFold(const ad_reduction &how, ad_span results) : out(results)
    {
        if (how.initial.given && is_float<T>)
            initial = ad_float_value(how.initial.value, out.dtype);
        else if (how.initial.given)
            initial = bit_cast<T>(how.initial.value);
    }

    __device__ static Total empty() { return Operator::NEUTRAL; }
    __device__ static Total merge(Total a, Total b) { return Operator{}(a, b); }

    __device__ void store(int64_t at, Total total, int64_t) const
    {
        if constexpr (is_float<T>)
            store_float(out, at, merge(initial, total));
        else
            static_cast<T *>(out.data)[at] = merge(initial, total);
    }
};

struct MeanFold {
    struct alignas(16) Total {
        double sum;
        int64_t count;
    };
    ad_span out;

    __device__ static Total empty() { return {0, 0}; }
    __device__ static Total merge(Total a, Total b) { return {a.sum + b.sum, a.count + b.count}; }

    __device__ void store(int64_t at, Total total, int64_t) const
    {
        if (out.dtype != AD_FLOAT64) {
            // One Newton step makes a float32 reciprocal good to 44 bits, and is far cheaper
            // than a float64 division. No items give 0 times infinity, which is NaN.
            auto count = static_cast<double>(total.count);
            double rough = __fdividef(1, static_cast<float>(count));
            store_float(out, at, total.sum * fma(rough, fma(-count, rough, 1.0), rough));
            return;
        }
        // A zero would send its whole warp down the slow path of division.
        double mean = (total.sum == 0 ? 1 : total.sum) / max(total.count, int64_t{1});
        store_float(out, at, total.count == 0 ? NAN : total.sum == 0 ? 0 : mean);
    }
};

// count, count_nonzero, any, and all, which counts the zeros.
struct TallyFold {
    using Total = uint64_t;
    void *out;
    ad_reducer op;

    __device__ static Total empty() { return 0; }
    __device__ static Total merge(Total a, Total b) { return a + b; }

    __device__ void store(int64_t at, Total total, int64_t) const
    {
        if (op == AD_ANY || op == AD_ALL)
            static_cast<uint8_t *>(out)[at] = (total != 0) == (op == AD_ANY);
        else
            static_cast<uint64_t *>(out)[at] = total;
    }
};

// min and max: the least key.
template <class Item>
struct LeastKeyFold {
    using Key = KeyOf<Item>;
    using Total = Key;
    void *out;
    OrderKey<Item> key_of;
    Key initial_key;

    LeastKeyFold(ad_dtype dtype, const ad_reduction &how, void *results)
        : out(results), key_of(dtype, {is_max(how.op), !how.skip_nan, gives_position(how.op)})
    {
        Item initial = how.initial.given ? bit_cast<Item>(how.initial.value)
                                         : last_in_order<Item>(dtype, is_max(how.op));
        auto value = HalfFormat(dtype).widen(initial);
        initial_key = value == value ? key_of(initial) : 0; // skip_nan does not skip this one
    }

    static bool is_max(ad_reducer op) { return op == AD_MAX || op == AD_ARGMAX; }
    static bool gives_position(ad_reducer op) { return op == AD_ARGMIN || op == AD_ARGMAX; }

    __device__ static Total empty() { return ALL_ONES<Key>; }
    __device__ static Total merge(Total a, Total b) { return min(a, b); }

    __device__ void store(int64_t at, Total total, int64_t) const
    {
        static_cast<Item *>(out)[at] = key_of.value(min(total, initial_key));
    }
};

// The same, and argmin and argmax too: of equal keys, the first.
template <class Item>
struct LeastFold : LeastKeyFold<Item> {
    using Key = KeyOf<Item>;
    static constexpr uint64_t NOWHERE = ALL_ONES<uint64_t>; // -1

    struct alignas(16) Total {
        uint64_t key, position;
    };
    bool wants_position;

    LeastFold(ad_dtype dtype, const ad_reduction &how, void *results)
        : LeastKeyFold<Item>(dtype, how, results), wants_position(this->gives_position(how.op))
    {
    }

    __device__ static Total empty() { return {ALL_ONES<Key>, NOWHERE}; }

    __device__ static bool beats(Total a, Total b)
    {
        return (Key(a.key) < Key(b.key)) | ((Key(a.key) == Key(b.key)) & (a.position < b.position));
    }

    __device__ static Total merge(Total a, Total b) { return beats(b, a) ? b : a; }

    __device__ void store(int64_t at, Total total, int64_t base) const
    {
        if (wants_position)
            static_cast<uint64_t *>(this->out)[at] =
                total.position - (total.position == NOWHERE ? 0 : base);
        else
            LeastKeyFold<Item>::store(at, total.key, base);
    }
};

} // namespace arrayd
