/* The CPU back end's float functions on vectors, against those on one item. */
#include "kernels/cpu/eval/vector_math.h"

#include "support/runner.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 3001, MOST_ULPS = 5 /* libmvec's four, and one for the scalar function */ };

typedef union {
    float f32[COUNT];
    double f64[COUNT];
    char bytes[COUNT * sizeof(double)];
} items;

static const ad_dtype floats[] = {AD_FLOAT32, AD_FLOAT64};

static double get(const items *x, ad_dtype dtype, int i)
{
    return dtype == AD_FLOAT32 ? x->f32[i] : x->f64[i];
}

static void set(items *x, ad_dtype dtype, int i, double value)
{
    if (dtype == AD_FLOAT32)
        x->f32[i] = (float)value;
    else
        x->f64[i] = value;
}

/* Special values among ordinary ones, since they send a vector down another path. */
static void fill(items *x, ad_dtype dtype)
{
    static const double special[] = {0, -0.0, 1, -1, 2, 0.5, 0.1, INFINITY, -INFINITY, NAN, 1e-40};
    for (int i = 0; i < COUNT; i++) {
        double value = (drand48() - 0.5) * pow(10, (double)(lrand48() % (i % 7 ? 4 : 38)));
        if (lrand48() % 5 == 0)
            value = special[lrand48() % (sizeof special / sizeof *special)];
        set(x, dtype, i, i % 11 ? value : (double)(lrand48() % 100) * 0.1);
    }
}

static bool is_same(double a, double b)
{
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

static void check_operator(ad_action action, ad_dtype dtype)
{
    static items a, b, got, wanted, moved;
    fill(&a, dtype);
    fill(&b, dtype);
    for (int i = 0; action == AD_DO_POWER_BY_NUMBER && i < COUNT; i++)
        set(&b, dtype, i, 1.5);
    ad_loop *loop = ad_fastest_loop(action, dtype);
    loop(COUNT, &got, &a, &b, NULL);
    ad_loops[action][dtype](COUNT, &wanted, &a, &b, NULL);
    for (int at = 0, count = 1; at < COUNT; at += count, count = count % 19 + 1) {
        size_t skip = (size_t)at * ad_dtype_width(dtype);
        loop(at + count < COUNT ? count : COUNT - at, moved.bytes + skip, a.bytes + skip,
             b.bytes + skip, NULL);
    }

    double ulps = action == AD_DO_REMAINDER ? 0 : MOST_ULPS;
    for (int i = 0; i < COUNT; i++) {
        double x = get(&got, dtype, i), y = get(&wanted, dtype, i);
        double ulp = dtype == AD_FLOAT32 ? fmax(fabs(y), FLT_MIN) * FLT_EPSILON
                                         : fmax(fabs(y), DBL_MIN) * DBL_EPSILON;
        bool is_near = y != 0 && isfinite(y) && fabs(x - y) <= ulps * ulp;
        if (!is_same(x, get(&moved, dtype, i)) || !(is_same(x, y) || is_near))
            ck_abort_msg("operator %d of %a and %a gave %a, and %a elsewhere, for %a", action,
                         get(&a, dtype, i), get(&b, dtype, i), x, get(&moved, dtype, i), y);
    }
}

START_TEST(results_are_close_and_the_same_at_every_position)
{
    srand48(1);
    for (ad_action action = 0; action < AD_OPERATOR_COUNT; action++) {
        if (ad_fastest_loop(action, floats[_i]) != ad_loops[action][floats[_i]])
            check_operator(action, floats[_i]);
    }
}
END_TEST

static double apply(ad_action action, ad_dtype dtype, double a, double b)
{
    static items x, y, out;
    set(&x, dtype, 0, a);
    set(&y, dtype, 0, b);
    ad_fastest_loop(action, dtype)(1, &out, &x, &y, NULL);
    return get(&out, dtype, 0);
}

START_TEST(whole_results_are_exact_and_bounds_hold)
{
    ad_dtype dtype = floats[_i];
    for (int n = -10; n <= 10; n++) {
        ck_assert_double_eq(apply(AD_DO_LOG10, dtype, pow(10, n), 0), n);
        ck_assert_double_eq(apply(AD_DO_LOG2, dtype, pow(2, n), 0), n);
        ck_assert_double_eq(apply(AD_DO_POWER, dtype, n, 3), n * n * n);
        ck_assert_double_eq(apply(AD_DO_HYPOT, dtype, 3 * n, 4 * n), 5 * abs(n));
    }
    ck_assert_double_eq(apply(AD_DO_CBRT, dtype, 64, 0), 4);
    for (int i = 0; i < 10000; i++) {
        double near_zero = pow(10, -i * 0.001);
        if (apply(AD_DO_COS, dtype, near_zero, 0) > 1 ||
            apply(AD_DO_SIN, dtype, M_PI / 2 + near_zero, 0) > 1)
            ck_abort_msg("a sine or a cosine exceeds 1, at %a from its peak", near_zero);
    }
}
END_TEST

TEST_SUITE(vector_math)
{
    tcase_add_loop_test(tests, results_are_close_and_the_same_at_every_position, 0, 2);
    tcase_add_loop_test(tests, whole_results_are_exact_and_bounds_hold, 0, 2);
}
