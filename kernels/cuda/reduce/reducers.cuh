// The eleven reducers, as six families. Inner loops work on small Parts, and only what leaves
// them is widened to a fold's Total. A reducer has:
//
//   Item, Part, fold
//   IS_EXACT             whether joins may be grouped in any way, since none rounds
//   lift(item, place)    the part of one item; a part covers fewer than 2^15 places
//   join(a, b)           the part of two stretches, a before b
//   widen(part, extent)  its total
#pragma once

#include "kernels/cuda/device/folds.cuh"

namespace arrayd
{

// The items behind a part: there are `count`, and place p is position origin + p * stride.
struct Extent {
    int64_t origin;
    int count;
    int stride = 1;
};

template <class T>
struct Sum {
    using Item = T;
    using Part = std::conditional_t<is_float<T>, T,
                                    std::conditional_t<is_narrow_integer<T>, uint32_t, uint64_t>>;
    using Fold = ArithmeticFold<std::conditional_t<is_float<T>, double, uint64_t>, Add>;
    static constexpr bool IS_EXACT = !is_float<Part>;
    Fold fold;
    Signedness signedness;
    bool skip_nan;

    __device__ Part lift(Item item, int) const
    {
        if constexpr (is_float<T>)
            return skip_nan && item != item ? 0 : item;
        else
            return signedness.extend<Part>(item);
    }

    __device__ static Part join(Part a, Part b) { return a + b; }

    __device__ static typename Fold::Total widen(Part part, Extent)
    {
        if constexpr (std::is_same_v<Part, uint32_t>)
            return static_cast<int64_t>(static_cast<int32_t>(part));
        else
            return part;
    }
};

template <class T>
struct Product {
    using Item = T;
    using Part = std::conditional_t<is_float<T>, double, uint64_t>;
    using Fold = ArithmeticFold<Part, Multiply>;
    static constexpr bool IS_EXACT = !is_float<Part>;
    Fold fold;
    Signedness signedness;
    bool skip_nan;

    __device__ Part lift(Item item, int) const
    {
        if constexpr (is_float<T>)
            return skip_nan && item != item ? 1 : item;
        else
            return signedness.extend<Part>(item);
    }

    __device__ static Part join(Part a, Part b) { return a * b; }
    __device__ static Part widen(Part part, Extent) { return part; }
};

// With SKIP_NAN a part carries its own count; otherwise that is the extent's.
template <class T, bool SKIP_NAN = false>
struct Mean {
    using Item = T;
    using Part = std::conditional_t<is_narrow_integer<T>, int32_t, double>;
    using Fold = MeanFold;
    static constexpr bool IS_EXACT = !is_float<Part>;
    Fold fold;
    Signedness signedness;

    __device__ Part lift(Item item, int) const
    {
        if constexpr (is_narrow_integer<T>)
            return signedness.extend<uint32_t>(item);
        else
            return signedness.to_double(item);
    }

    __device__ static Part join(Part a, Part b) { return a + b; }

    __device__ static Fold::Total widen(Part part, Extent extent)
    {
        return {static_cast<double>(part), extent.count};
    }
};

template <class T>
struct Mean<T, true> {
    using Item = T;
    using Part = MeanFold::Total;
    using Fold = MeanFold;
    static constexpr bool IS_EXACT = false;
    Fold fold;

    __device__ static Part lift(Item item, int) { return {item == item ? item : 0, item == item}; }
    __device__ static Part join(Part a, Part b) { return Fold::merge(a, b); }
    __device__ static Part widen(Part part, Extent) { return part; }
};

// Counts the items whose magnitude, read as an unsigned integer, lies in a range. That covers
// zero, non-zero and not NaN, for every dtype of one width.
template <class T>
struct Tally {
    using Item = T;
    using Part = uint32_t;
    using Fold = TallyFold;
    static constexpr bool IS_EXACT = true;
    Fold fold;
    KeyOf<T> magnitude_mask = ALL_ONES<T>, lowest, span;

    Tally(ad_dtype dtype, const ad_reduction &how, void *out) : fold{out, how.op}
    {
        KeyOf<T> highest = ALL_ONES<T>;
        if (ad_dtype_is_float(dtype)) {
            magnitude_mask >>= 1;
            if (how.skip_nan)
                highest = ad_float_item(HUGE_VAL, dtype).bits;
        }
        lowest = how.op == AD_COUNT_NONZERO || how.op == AD_ANY;
        span = how.op == AD_ALL ? 0 : highest - lowest;
    }

    __device__ Part lift(Item item, int) const { return (item & magnitude_mask) - lowest <= span; }
    __device__ static Part join(Part a, Part b) { return a + b; }
    __device__ static uint64_t widen(Part part, Extent) { return part; }
};

template <class T>
struct Least {
    using Item = T;
    using Fold = LeastFold<T>;
    using Key = KeyOf<T>;
    static constexpr bool IS_EXACT = true;

    // A narrow key shares a word with its place, and then joining is one instruction.
    static constexpr bool PACKED = sizeof(T) <= 2;
    struct alignas(2 * sizeof(Key)) Placed {
        Key key, place;
    };
    using Part = std::conditional_t<PACKED, uint32_t, Placed>;
    Fold fold;

    __device__ Part lift(Item item, int place) const
    {
        if constexpr (PACKED)
            return fold.key_of(item) << 16 | place;
        else
            return {fold.key_of(item), static_cast<uint32_t>(place)};
    }

    __device__ static Part join(Part a, Part b)
    {
        if constexpr (PACKED)
            return min(a, b);
        else
            return b.key < a.key ? b : a;
    }

    __device__ static typename Fold::Total widen(Part part, Extent extent)
    {
        Placed least;
        if constexpr (PACKED)
            least = {part >> 16, part & 0xffff};
        else
            least = part;
        if (is_float<T> && least.key == HIGHEST_KEY<T>) // only skipped NaNs
            return Fold::empty();
        return {least.key,
                static_cast<uint64_t>(extent.origin + uint32_t(least.place) * extent.stride)};
    }
};

// Least without places, for min and max where instructions are the limit.
template <class T>
struct LeastKey {
    using Item = T;
    using Part = KeyOf<T>;
    using Fold = LeastKeyFold<T>;
    static constexpr bool IS_EXACT = true;
    Fold fold;

    __device__ Part lift(Item item, int) const { return fold.key_of(item); }
    __device__ static Part join(Part a, Part b) { return min(a, b); }
    __device__ static Part widen(Part part, Extent) { return part; }
};

// A reducer of float32, for items that are widened as they are loaded.
template <class Reducer>
struct OnHalves : Reducer {
    using Item = Half;
    HalfFormat format;

    __device__ typename Reducer::Part lift(Item item, int place) const
    {
        return Reducer::lift(format.widen(item), place);
    }
};

// Calls f with the reducer that does `how` to items of `dtype`, into `out`.
template <class F>
ad_status with_reducer(ad_dtype dtype, const ad_reduction &how, ad_span out, F f)
{
    Signedness signedness(dtype);
    return with_item(dtype, [&](auto item) {
        using T = decltype(item);
        using Wide = Widened<T>;
        auto widening = [&](auto reducer) {
            if constexpr (is_half<T>)
                return f(OnHalves<decltype(reducer)>{reducer, HalfFormat(dtype)});
            else
                return f(reducer);
        };
        switch (how.op) {
        case AD_SUM:
            return widening(Sum<Wide>{{how, out}, signedness, how.skip_nan});
        case AD_PROD:
            return widening(Product<Wide>{{how, out}, signedness, how.skip_nan});
        case AD_MEAN:
            if constexpr (is_float<T>) {
                if (how.skip_nan)
                    return widening(Mean<Wide, true>{{out}});
            }
            return widening(Mean<Wide>{{out}, signedness});
        case AD_MIN:
        case AD_MAX:
        case AD_ARGMIN:
        case AD_ARGMAX:
            return f(Least<T>{{dtype, how, out.data}});
        default:
            return f(Tally<BitsOf<T>>(dtype, how, out.data));
        }
    });
}

} // namespace arrayd
