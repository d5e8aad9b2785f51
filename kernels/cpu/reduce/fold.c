#include "kernels/cpu/reduce/fold.h"

#include "kernels/cpu/items/items.h"
#include "kernels/cpu/items/typed.h"

enum {
    LANES = 16, /* independent float sums: enough to hide the latency of an addition */
    PREFETCH_ITEMS = 16,
    PREFETCH_BYTES = 4096,
    SEARCHED_AT_ONCE = 64,
    ROWS_AT_ONCE = 4, /* in a sum of columns, which then loads and stores its totals less often */
};

/* Values and extras are kept apart while the rows go by, so that the loop vectorises. */
typedef struct {
    double reals[AD_MOST_COLUMNS];
    int64_t integers[AD_MOST_COLUMNS], extras[AD_MOST_COLUMNS];
} column_partials;

/* Calls an AD_INLINE function with the kind as its last, constant argument. */
#define WITH_SCAN_KIND(kind, function, ...)                                                        \
    ((kind) == AD_FOLD_SUM       ? function(__VA_ARGS__, AD_FOLD_SUM)                              \
     : (kind) == AD_FOLD_PRODUCT ? function(__VA_ARGS__, AD_FOLD_PRODUCT)                          \
                                 : function(__VA_ARGS__, AD_FOLD_LEAST))
#define WITH_KIND(kind, function, ...)                                                             \
    ((kind) == AD_FOLD_WHERE_LEAST ? function(__VA_ARGS__, AD_FOLD_WHERE_LEAST)                    \
     : (kind) == AD_FOLD_MEAN      ? function(__VA_ARGS__, AD_FOLD_MEAN)                           \
     : (kind) == AD_FOLD_TALLY     ? function(__VA_ARGS__, AD_FOLD_TALLY)                          \
                                   : WITH_SCAN_KIND(kind, function, __VA_ARGS__))

AD_INLINE ad_partial merge(ad_partial a, ad_partial b, bool is_float, ad_fold_kind kind)
{
    switch (kind) {
    case AD_FOLD_LEAST:
        return b.value.i64 < a.value.i64 ? b : a;
    case AD_FOLD_WHERE_LEAST: /* as unsigned, nowhere comes after every position */
        if (a.value.i64 == b.value.i64)
            return (uint64_t)b.extra < (uint64_t)a.extra ? b : a;
        return b.value.i64 < a.value.i64 ? b : a;
    case AD_FOLD_PRODUCT:
        if (is_float)
            a.value.f64 *= b.value.f64;
        else
            a.value.u64 *= b.value.u64;
        return a;
    default:
        if (kind == AD_FOLD_MEAN || (kind == AD_FOLD_SUM && is_float))
            a.value.f64 += b.value.f64;
        else
            a.value.u64 += b.value.u64;
        a.extra += b.extra;
        return a;
    }
}

ad_partial ad_fold_merge(const ad_fold *fold, ad_partial a, ad_partial b)
{
    return merge(a, b, ad_dtype_is_float(fold->dtype), fold->kind);
}

AD_INLINE double join_lanes(double *lanes, bool multiply)
{
#pragma GCC unroll 4
    for (int half = LANES / 2; half > 0; half /= 2) {
        for (int i = 0; i < half; i++)
            lanes[i] = multiply ? lanes[i] * lanes[i + half] : lanes[i] + lanes[i + half];
    }
    return lanes[0];
}

#define AD_TEMPLATE "kernels/cpu/reduce/fold.inc"
#include "each_type.inc"

const ad_fold_loops *ad_fold_loops_of(const ad_fold *fold)
{
    static const ad_fold_loops *const loops[] = AD_BY_DTYPE(&loops_of);
    return loops[fold->dtype];
}

static ad_fold_kind kind_of(ad_reducer op)
{
    switch (op) {
    case AD_SUM:
        return AD_FOLD_SUM;
    case AD_PROD:
        return AD_FOLD_PRODUCT;
    case AD_MIN:
    case AD_MAX:
        return AD_FOLD_LEAST;
    case AD_ARGMIN:
    case AD_ARGMAX:
        return AD_FOLD_WHERE_LEAST;
    case AD_MEAN:
        return AD_FOLD_MEAN;
    default:
        return AD_FOLD_TALLY;
    }
}

static ad_partial empty_partial(const ad_fold *fold, int64_t highest_key)
{
    switch (fold->kind) {
    case AD_FOLD_PRODUCT:
        return ad_dtype_is_float(fold->dtype) ? (ad_partial){.value.f64 = 1}
                                              : (ad_partial){.value.u64 = 1};
    case AD_FOLD_LEAST:
    case AD_FOLD_WHERE_LEAST:
        return (ad_partial){{.i64 = highest_key}, -1};
    default:
        return (ad_partial){0};
    }
}

/* The highest keys of floats and bools stand for no value of theirs. */
static ad_optional value_of_empty_extreme(const ad_fold *fold)
{
    bool greatest = fold->flip != 0;
    if (!ad_dtype_is_float(fold->dtype))
        return (ad_optional){fold->dtype == AD_BOOL, {.u8 = !greatest}};
    return (ad_optional){true, ad_float_item(greatest ? -INFINITY : INFINITY, fold->dtype)};
}

static ad_partial initial_partial(const ad_fold *fold, ad_optional initial)
{
    if (!initial.given && fold->kind == AD_FOLD_LEAST)
        initial = value_of_empty_extreme(fold);
    if (!initial.given)
        return fold->empty;
    if (fold->kind == AD_FOLD_LEAST)
        return (ad_partial){.value.i64 = ad_fold_loops_of(fold)->key(fold, initial.value)};
    if (ad_dtype_is_float(fold->dtype))
        return (ad_partial){.value.f64 = ad_float_value(initial.value, fold->dtype)};
    return (ad_partial){.value = initial.value};
}

ad_fold ad_fold_of(ad_reduction how, ad_dtype dtype)
{
    int64_t highest_key = INT64_MAX >> (64 - 8 * ad_dtype_width(dtype));
    bool skip_nan = how.skip_nan && ad_dtype_is_float(dtype);
    ad_fold fold = {
        .kind = kind_of(how.op),
        .op = how.op,
        .dtype = dtype,
        .skip_nan = skip_nan,
        .flip = how.op == AD_MAX || how.op == AD_ARGMAX ? -1 : 0,
        .nan_key = skip_nan ? highest_key : ~highest_key,
        /* `all` is true if its tally, of zeros, is 0. */
        .tallies_zero = how.op == AD_ALL || how.op == AD_COUNT_ITEMS,
        .tallies_nan = how.op != AD_ALL && !skip_nan,
        .tallies_other = how.op != AD_ALL,
    };
    fold.empty = empty_partial(&fold, highest_key);
    fold.initial = initial_partial(&fold, how.initial);
    return fold;
}
