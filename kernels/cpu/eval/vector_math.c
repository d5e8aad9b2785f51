#include "kernels/cpu/eval/vector_math.h"

#include "kernels/cpu/runtime/cpu.h"

/* libmvec has had all of these functions since glibc 2.35. The C library's -lm links it. */
#if defined(__x86_64__) && defined(__GLIBC__) && __GLIBC__ * 100 + __GLIBC_MINOR__ >= 235

#include <float.h>
#include <immintrin.h>
#include <string.h>

#define AVX2 __attribute__((target("avx2,fma")))
#define AD_PASTE(a, b) a##b
#define AD_JOIN(a, b) AD_PASTE(a, b)
#define TYPED(name) AD_JOIN(name##_, T)
#define INTRINSIC(name) AD_JOIN(_mm256_##name##_, PACKED)

/* X(operator, C's name, operands, which results the scalar function must give instead) */
#define FUNCTIONS(X)                                                                               \
    X(EXP, exp, v, none)                                                                           \
    X(EXP2, exp2, v, none)                                                                         \
    X(EXPM1, expm1, v, none)                                                                       \
    X(LOG, log, v, none)                                                                           \
    X(LOG2, log2, v, nearly_whole)                                                                 \
    X(LOG10, log10, v, nearly_whole)                                                               \
    X(LOG1P, log1p, v, none)                                                                       \
    X(SIN, sin, v, nearly_whole)                                                                   \
    X(COS, cos, v, nearly_whole)                                                                   \
    X(TAN, tan, v, none)                                                                           \
    X(ARCSIN, asin, v, none)                                                                       \
    X(ARCCOS, acos, v, none)                                                                       \
    X(ARCTAN, atan, v, none)                                                                       \
    X(SINH, sinh, v, none)                                                                         \
    X(COSH, cosh, v, none)                                                                         \
    X(TANH, tanh, v, none)                                                                         \
    X(ARCSINH, asinh, v, none)                                                                     \
    X(ARCCOSH, acosh, v, none)                                                                     \
    X(ARCTANH, atanh, v, none)                                                                     \
    X(CBRT, cbrt, v, nearly_whole)                                                                 \
    X(ARCTAN2, atan2, vv, none)                                                                    \
    X(HYPOT, hypot, vv, none)                                                                      \
    X(POWER, pow, vv, squared)

#define T float
#define DTYPE AD_FLOAT32
#define EPSILON FLT_EPSILON
#define VECTOR __m256
#define PACKED ps
#define LIBMVEC(name, operands) _ZGVdN8##operands##_##name##f
#include "kernels/cpu/eval/vector_math.inc"

#define T double
#define DTYPE AD_FLOAT64
#define EPSILON DBL_EPSILON
#define VECTOR __m256d
#define PACKED pd
#define LIBMVEC(name, operands) _ZGVdN4##operands##_##name
#include "kernels/cpu/eval/vector_math.inc" // NOLINT(readability-duplicate-include)

ad_loop *ad_fastest_loop(ad_action action, ad_dtype operand)
{
    ad_loop *loop = operand == AD_FLOAT32   ? loops_float[action]
                    : operand == AD_FLOAT64 ? loops_double[action]
                                            : NULL;
    if (loop && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return loop;
    return ad_loops[action][operand];
}

#else

ad_loop *ad_fastest_loop(ad_action action, ad_dtype operand)
{
    return ad_loops[action][operand];
}

#endif
