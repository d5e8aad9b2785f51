// Division by a number that is fixed for a launch, as a multiplication (Granlund and Montgomery).
#pragma once

#include <cstdint>

namespace arrayd
{

// T is int or int64_t. Dividends are not negative, and the divisor is positive.
template <class T>
struct Divider {
    T divisor = 1;
    T magic = 1;
    T shift = 0; // as wide as the others, to leave no padding in a kernel's arguments

    Divider() = default;

#ifndef __CUDACC_RTC__ // which has no 128-bit integers
    explicit Divider(T d) : divisor(d)
    {
        while ((uint64_t{1} << shift) < static_cast<uint64_t>(d))
            shift++;
        __uint128_t excess = (uint64_t{1} << shift) - d;
        magic = static_cast<T>((excess << (8 * sizeof(T))) / d + 1);
    }
#endif

    __device__ T quotient(T n) const
    {
        if constexpr (sizeof(T) == sizeof(int))
            return (__umulhi(n, magic) + n) >> shift;
        else
            return (__umul64hi(n, magic) + n) >> shift;
    }

    // Returns n's remainder, and leaves its quotient in it.
    __device__ T split(T &n) const
    {
        T whole = n;
        n = quotient(n);
        return whole - n * divisor;
    }
};

} // namespace arrayd
