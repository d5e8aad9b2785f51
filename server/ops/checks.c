#include "ops/checks.h"

#include <inttypes.h>

int64_t ad_count_steps(int64_t start, int64_t stop, int64_t step)
{
    if (step > 0 ? stop <= start : stop >= start)
        return 0;
    uint64_t distance = step > 0 ? (uint64_t)stop - start : (uint64_t)start - stop;
    uint64_t count = (distance - 1) / (step > 0 ? (uint64_t)step : -(uint64_t)step) + 1;
    return count > INT64_MAX ? INT64_MAX : (int64_t)count;
}

ad_status ad_expect_extents(ad_call *call, const ad_shape *shape)
{
    for (int i = 0; i < shape->rank; i++) {
        if (shape->dims[i] < 0) {
            return ad_invalid(call, "shape is %s; expected no negative extent",
                              ad_shape_format(shape).text);
        }
    }
    return AD_OK;
}

ad_status ad_expect_at_least(ad_call *call, const ad_arg *arg, int64_t least)
{
    if (arg->integer >= least)
        return AD_OK;
    return ad_invalid(call, "%s is %" PRId64 "; expected %" PRId64 " or more", arg->name,
                      arg->integer, least);
}

static ad_status fail_dtype(ad_call *call, const ad_arg *arg, const char *expected)
{
    return ad_invalid(call, "%s has dtype %s; expected %s", arg->name,
                      ad_dtype_name(arg->array.dtype), expected);
}

ad_status ad_expect_dtype(ad_call *call, const ad_arg *arg, ad_dtype dtype)
{
    return arg->array.dtype == dtype ? AD_OK : fail_dtype(call, arg, ad_dtype_name(dtype));
}

ad_status ad_expect_integers(ad_call *call, const ad_arg *arg)
{
    return ad_dtype_is_integer(arg->array.dtype) ? AD_OK : fail_dtype(call, arg, "integers");
}

static ad_status fail_shape(ad_call *call, const ad_arg *arg, const char *expected)
{
    return ad_invalid(call, "%s has shape %s; expected %s", arg->name,
                      ad_shape_format(&arg->array.shape).text, expected);
}

ad_status ad_expect_line(ad_call *call, const ad_arg *arg)
{
    return arg->array.shape.rank == 1 ? AD_OK : fail_shape(call, arg, "a 1-D array");
}

ad_status ad_expect_integer_line(ad_call *call, const ad_arg *arg)
{
    AD_TRY(ad_expect_line(call, arg));
    return ad_expect_integers(call, arg);
}

ad_status ad_expect_length(ad_call *call, const ad_arg *arg, int64_t length)
{
    ad_shape expected = ad_line(length);
    if (ad_shape_equal(&arg->array.shape, &expected))
        return AD_OK;
    return fail_shape(call, arg, ad_shape_format(&expected).text);
}

ad_status ad_expect_mask(ad_call *call, const ad_arg *arg, int64_t length)
{
    AD_TRY(ad_expect_dtype(call, arg, AD_BOOL));
    return ad_expect_length(call, arg, length);
}

ad_status ad_expect_either(ad_call *call, const ad_arg *one, const ad_arg *const *others,
                           const char *rule)
{
    for (; *others; others++) {
        if ((*others)->given == one->given) {
            return ad_invalid(call, "%s and %s are both %s; expected %s", one->name,
                              (*others)->name, one->given ? "given" : "absent", rule);
        }
    }
    return AD_OK;
}

ad_status ad_get_number(ad_call *call, const ad_arg *arg, ad_dtype dtype, ad_scalar *value)
{
    if (ad_number_cast(arg->number, dtype, value))
        return AD_OK;
    return ad_invalid(call, "%s is %s; expected a number that %s holds", arg->name,
                      ad_number_format(arg->number).text, ad_dtype_name(dtype));
}

ad_status ad_get_optional(ad_call *call, const ad_arg *arg, ad_dtype dtype, ad_optional *option)
{
    *option = (ad_optional){.given = arg->given};
    return arg->given ? ad_get_number(call, arg, dtype, &option->value) : AD_OK;
}

ad_status ad_get_axis(ad_call *call, int64_t given, const ad_shape *shape, int *axis)
{
    if (given < -shape->rank || given >= shape->rank) {
        return ad_invalid(call, "axis is %" PRId64 ", which an array of shape %s does not have",
                          given, ad_shape_format(shape).text);
    }
    *axis = (int)(given < 0 ? given + shape->rank : given);
    return AD_OK;
}

static int64_t product(const ad_shape *shape, int from, int to)
{
    ad_shape part = {.rank = to - from};
    for (int i = from; i < to; i++)
        part.dims[i - from] = shape->dims[i];
    return ad_shape_length(&part);
}

ad_axis ad_axis_of(const ad_shape *shape, int axis)
{
    return (ad_axis){product(shape, 0, axis), shape->dims[axis],
                     product(shape, axis + 1, shape->rank)};
}

void ad_strides_of(const ad_shape *shape, int64_t *strides)
{
    int64_t stride = ad_shape_length(shape) > 0;
    for (int i = shape->rank - 1; i >= 0; i--) {
        strides[i] = stride;
        stride *= shape->dims[i];
    }
}

ad_status ad_fail_position(ad_call *call, const char *name, int64_t position, ad_number value,
                           int64_t length)
{
    ad_number_text item = ad_number_format(value);
    return ad_fail(call->error, AD_OUT_OF_RANGE,
                   "%s holds %s at position %" PRId64 ", outside 0..%" PRId64 " [position=%" PRId64
                   " value=%s]",
                   name, item.text, position, length - 1, position, item.text);
}

ad_status ad_report_bad_index(ad_call *call, const ad_arg *index, int64_t first_bad, int64_t length)
{
    if (first_bad == AD_NONE_BAD)
        return AD_OK;
    ad_number value;
    AD_TRY(ad_call_read_item(call, ad_array_span(&index->array), first_bad, &value));
    return ad_fail_position(call, index->name, first_bad, value, length);
}

ad_status ad_resolve_index(ad_call *call, const ad_arg *index, int64_t length, ad_index_mode mode,
                           int64_t *out)
{
    if (index->array.length == 0)
        return AD_OK;
    ad_storage *storage = mode == AD_RAISE && !out ? index->array.storage : NULL;
    ad_metadata metadata;
    bool known;
    AD_TRY(ad_call_find_metadata(call, storage, AD_INDEX_METADATA, &metadata, &known));
    if (known && metadata.extent <= length)
        return AD_OK;
    ad_resolve_index_job job = {ad_array_span(&index->array), length, mode, out, AD_NONE_BAD};
    AD_TRY(ad_run(call->stream, resolve_index, &job));
    AD_TRY(ad_report_bad_index(call, index, job.first_bad, length));
    if (storage && !known)
        ad_storage_cache_metadata(storage, AD_INDEX_METADATA, &(ad_metadata){.extent = length});
    return AD_OK;
}

ad_status ad_int64_output(ad_call *call, int output, int64_t length, int64_t **data)
{
    ad_shape shape = ad_line(length);
    return ad_call_output(call, output, AD_INT64, &shape, (void **)data);
}

ad_status ad_int64_scratch(ad_call *call, int64_t length, int64_t **data)
{
    return ad_scratch(call->stream, length, sizeof **data, (void **)data);
}

ad_status ad_gather(ad_call *call, ad_span x, const ad_selection *selection, void *out)
{
    ad_gather_job job = {x, ad_selection_simplify(selection), out};
    return ad_run(call->stream, gather, &job);
}

ad_status ad_get_reduction(ad_call *call, ad_reducer op, const ad_arg *initial, bool skip_nan,
                           ad_dtype dtype, ad_reduction *how)
{
    if (initial->given && op > AD_MAX)
        return ad_invalid(call, "initial is given, but only sum, prod, min and max take one");
    *how = (ad_reduction){.op = op, .skip_nan = skip_nan};
    return ad_get_optional(call, initial, ad_reduced_dtype(op, dtype), &how->initial);
}
