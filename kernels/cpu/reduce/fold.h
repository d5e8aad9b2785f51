/* The eleven reducers as six ways of folding items, and the serial loops that apply them. */
#pragma once

#include "kernels/cpu/eval/input.h"
#include "kernels/cpu/lists/lines.h"

typedef enum {
    AD_FOLD_SUM,
    AD_FOLD_PRODUCT,
    AD_FOLD_LEAST, /* of keys, which are flipped to find the greatest */
    AD_FOLD_WHERE_LEAST,
    AD_FOLD_MEAN,
    AD_FOLD_TALLY,
} ad_fold_kind;

/* Some items, folded. */
typedef struct {
    ad_scalar value; /* f64 for float arithmetic and means, u64 for integer arithmetic, else i64 */
    int64_t extra;   /* a mean's count, or where the least is (-1 for nowhere) */
} ad_partial;

typedef struct {
    ad_fold_kind kind;
    ad_reducer op;
    ad_dtype dtype;
    bool skip_nan;
    int64_t flip, nan_key;
    bool tallies_zero, tallies_nan, tallies_other;
    ad_partial empty;
    ad_partial initial; /* the request's, or else the result for an empty list */
} ad_fold;

enum {
    AD_MOST_COLUMNS = 2048,
    AD_FOLD_BLOCK = AD_MOST_READ, /* items that stay in the first-level cache for a second look */
};

/* Positions are flat unless said otherwise. */
typedef struct {
    /* Adds `count` items, of which the first is at position `begin`. Cutting them into runs of
     * AD_FOLD_BLOCK changes no bit. */
    ad_partial (*run)(const ad_fold *, ad_partial so_far, const void *items, int64_t begin,
                      int64_t count);

    /* Folds the chosen lines, of up to AD_FOLD_BLOCK items, as `run` would. `items` starts at
     * position bounds[0]. */
    void (*lines)(const ad_fold *, const void *items, const int64_t *bounds, const uint8_t *chosen,
                  int count, ad_partial *out);

    /* What each item brings to a partial's value. Where the least is wanted, a key of up to 32 bits
     * is shifted above the item's number, so that one comparison finds both. */
    void (*operands)(const ad_fold *, const void *items, int64_t count, ad_scalar *out);

    /* Folds each of up to AD_MOST_COLUMNS columns. Positions count rows. */
    void (*columns)(const ad_fold *, const void *x, int64_t rows, int64_t stride, int64_t columns,
                    ad_partial *out);

    /* Adds item begin + (at ? at[i] : i) to table[groups[i]]. */
    void (*groups)(const ad_fold *, const void *x, int64_t begin, const int32_t *at,
                   const int64_t *groups, int64_t count, ad_partial *table);

    /* Writes results to `out` from position `begin` on. */
    void (*finish)(const ad_fold *, const ad_partial *, int64_t count, void *out, int64_t begin);

    /* The first line of the batch goes on from `carry`. */
    void (*scan_batch)(const ad_fold *, const ad_scan_job *, const ad_line_batch *,
                       ad_partial carry);

    /* Scans some rows from `begin` on. Each column goes on from its item of `running`. */
    void (*scan_columns)(const ad_fold *, const ad_scan_job *, int64_t begin, int64_t rows,
                         int64_t columns, ad_partial *running);

    int64_t (*key)(const ad_fold *, ad_scalar item);
} ad_fold_loops;

ad_fold ad_fold_of(ad_reduction, ad_dtype);

const ad_fold_loops *ad_fold_loops_of(const ad_fold *);

/* Either may hold the earlier items. */
ad_partial ad_fold_merge(const ad_fold *, ad_partial a, ad_partial b);

/* Folds each line of the batch. */
void ad_fold_batch(const ad_fold *, ad_cursor *, const ad_line_batch *, ad_partial *out);
