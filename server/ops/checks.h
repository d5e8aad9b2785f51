/* The checks and small steps that several handlers share. Each words its own error. */
#pragma once

#include "ops/call/call.h"

static inline ad_shape ad_line(int64_t length)
{
    return (ad_shape){1, {length}};
}

/* The length of Python's range(start, stop, step), or INT64_MAX. */
int64_t ad_count_steps(int64_t start, int64_t stop, int64_t step);

AD_MUST_CHECK ad_status ad_expect_extents(ad_call *, const ad_shape *);
AD_MUST_CHECK ad_status ad_expect_at_least(ad_call *, const ad_arg *integer, int64_t least);

AD_MUST_CHECK ad_status ad_expect_dtype(ad_call *, const ad_arg *, ad_dtype);
AD_MUST_CHECK ad_status ad_expect_integers(ad_call *, const ad_arg *);
AD_MUST_CHECK ad_status ad_expect_line(ad_call *, const ad_arg *);
AD_MUST_CHECK ad_status ad_expect_integer_line(ad_call *, const ad_arg *);

/* 1-D, and of that length. */
AD_MUST_CHECK ad_status ad_expect_length(ad_call *, const ad_arg *, int64_t length);
AD_MUST_CHECK ad_status ad_expect_mask(ad_call *, const ad_arg *, int64_t length);

/* Either `one`, or else all of `others`, which NULL ends. `rule` says so in words. */
AD_MUST_CHECK ad_status ad_expect_either(ad_call *, const ad_arg *one, const ad_arg *const *others,
                                         const char *rule);

AD_MUST_CHECK ad_status ad_get_number(ad_call *, const ad_arg *, ad_dtype, ad_scalar *);
AD_MUST_CHECK ad_status ad_get_optional(ad_call *, const ad_arg *, ad_dtype, ad_optional *);

AD_MUST_CHECK ad_status ad_get_reduction(ad_call *, ad_reducer, const ad_arg *initial,
                                         bool skip_nan, ad_dtype, ad_reduction *);

/* Turns an axis that may count from the end into one that does not. */
AD_MUST_CHECK ad_status ad_get_axis(ad_call *, int64_t given, const ad_shape *, int *axis);

/* `outer` or `inner` is INT64_MAX if it is too large to count, as it can be in an empty array. */
ad_axis ad_axis_of(const ad_shape *, int axis);

/* Row-major, in items; all zero for an empty array. */
void ad_strides_of(const ad_shape *, int64_t *strides);

/* The out_of_range error for `value` at `position` of an argument, on an axis of `length`. */
ad_status ad_fail_position(ad_call *, const char *name, int64_t position, ad_number value,
                           int64_t length);

/* Fails so if a kernel found a bad item in `index`. */
AD_MUST_CHECK ad_status ad_report_bad_index(ad_call *, const ad_arg *index, int64_t first_bad,
                                            int64_t length);

/* Applies `mode` to an array of integers. `out` is NULL to check only, and a check that has passed
 * is not made again until the array is written. */
AD_MUST_CHECK ad_status ad_resolve_index(ad_call *, const ad_arg *index, int64_t length,
                                         ad_index_mode, int64_t *out);

AD_MUST_CHECK ad_status ad_int64_output(ad_call *, int output, int64_t length, int64_t **data);
AD_MUST_CHECK ad_status ad_int64_scratch(ad_call *, int64_t length, int64_t **data);

/* Copies a selection of `x`, which is not empty, to `out`. */
AD_MUST_CHECK ad_status ad_gather(ad_call *, ad_span x, const ad_selection *, void *out);
