#include "kernels/expr/typing.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

typedef enum { BOOLEAN, INTEGRAL, FLOATING } kind;

typedef __int128 wide;

static ad_dtype dtype_of(const ad_graph *graph, const ad_value *value)
{
    return ad_graph_dtype(graph, value->node);
}

static kind kind_of(const ad_graph *graph, const ad_value *value)
{
    ad_dtype dtype = dtype_of(graph, value);
    if (value->typing == AD_HUGE_NUMBER || ad_dtype_is_integer(dtype))
        return INTEGRAL;
    return dtype == AD_BOOL ? BOOLEAN : FLOATING;
}

static bool is_number(const ad_value *value)
{
    return value->typing != AD_TYPED;
}

static ad_node_id constant(ad_graph *graph, ad_dtype dtype, uint64_t bits)
{
    return ad_graph_number(graph, dtype, (ad_scalar){bits}, AD_ORIGIN_TEXT);
}

/* Promotion */

static ad_dtype promote_dtypes(ad_dtype a, ad_dtype b)
{
    if (a > b)
        return promote_dtypes(b, a);
    if (a == b || a == AD_BOOL)
        return b;
    if (ad_dtype_is_float(b))
        return ad_dtype_width(a) < ad_dtype_width(b) ? b : AD_FLOAT64;
    if (ad_dtype_is_signed(a) == ad_dtype_is_signed(b))
        return b;
    /* a is signed and b is not. */
    if (ad_dtype_width(a) > ad_dtype_width(b))
        return a;
    return b == AD_UINT64 ? AD_FLOAT64 : (ad_dtype)(b - AD_UINT8 + AD_INT16);
}

static ad_dtype promote(const ad_graph *graph, const ad_value *a, const ad_value *b)
{
    static const ad_dtype defaults[] = {AD_BOOL, AD_INT64, AD_FLOAT64};
    if (!is_number(a) && !is_number(b))
        return promote_dtypes(dtype_of(graph, a), dtype_of(graph, b));
    kind highest = (kind)ad_max(kind_of(graph, a), kind_of(graph, b));
    const ad_value *array = is_number(a) ? b : a;
    if (!is_number(array) && kind_of(graph, array) == highest)
        return dtype_of(graph, array);
    return defaults[highest];
}

/* The value of a number that is not a float. It is rough if huge. */
static wide whole_value(const ad_graph *graph, const ad_value *value)
{
    ad_scalar number = graph->nodes[value->node].number;
    if (value->typing == AD_HUGE_NUMBER) {
        wide rough = (wide)fmax(fmin(number.f64, 0x1p120), -0x1p120);
        return rough == INT64_MIN ? rough - 1 : rough;
    }
    return dtype_of(graph, value) == AD_INT64 ? (wide)number.i64 : (wide)number.u64;
}

static bool can_hold(ad_dtype integer, wide value)
{
    wide span = (wide)1 << 8 * ad_dtype_width(integer);
    wide lowest = ad_dtype_is_signed(integer) ? -span / 2 : 0;
    return value >= lowest && value < lowest + span;
}

static ad_status refuse_number(const ad_graph *graph, const ad_value *value, ad_dtype dtype,
                               ad_error *err)
{
    ad_scalar number = graph->nodes[value->node].number;
    char text[32];
    if (value->typing == AD_HUGE_NUMBER)
        snprintf(text, sizeof text, "%g", number.f64);
    else if (dtype_of(graph, value) == AD_INT64)
        snprintf(text, sizeof text, "%" PRId64, number.i64);
    else
        snprintf(text, sizeof text, "%" PRIu64, number.u64);
    return ad_fail(err, AD_INVALID, "the integer %s does not fit %s", text, ad_dtype_name(dtype));
}

/* Brings an operand to the dtype that its operation works in. */
static ad_status convert(ad_graph *graph, const ad_value *value, ad_dtype dtype, ad_node_id *node,
                         ad_error *err)
{
    *node = value->node;
    if (is_number(value) && ad_dtype_is_float(dtype))
        *node = ad_graph_cast(graph, *node, AD_FLOAT64);
    else if (is_number(value) && dtype != AD_BOOL && !can_hold(dtype, whole_value(graph, value)))
        return refuse_number(graph, value, dtype, err);
    *node = ad_graph_cast(graph, *node, dtype);
    return AD_OK;
}

static ad_status apply_in(ad_graph *graph, ad_dtype dtype, ad_action action, const ad_value *args,
                          ad_value *result, ad_error *err)
{
    ad_node_id a, b;
    AD_TRY(convert(graph, &args[0], dtype, &a, err));
    if (ad_actions[action].arity == 1) {
        result->node = ad_graph_unary(graph, action, a);
        return AD_OK;
    }
    AD_TRY(convert(graph, &args[1], dtype, &b, err));
    result->node = ad_graph_binary(graph, action, a, b);
    return AD_OK;
}

/* The rules */

#define RULE(name)                                                                                 \
    static ad_status name(ad_graph *graph, const ad_function *function, const ad_value *args,      \
                          ad_value *result, ad_error *err)

RULE(promoted)
{
    return apply_in(graph, promote(graph, &args[0], &args[1]), function->action, args, result, err);
}

RULE(arithmetic)
{
    ad_dtype dtype = promote(graph, &args[0], &args[1]);
    if (dtype == AD_BOOL) {
        return ad_fail(err, AD_INVALID,
                       "'%s' is not defined on two bools; cast one, or use & | ^ for logic",
                       function->name);
    }
    if (function->action == AD_DO_DIVIDE && !ad_dtype_is_float(dtype))
        dtype = AD_FLOAT64;
    return apply_in(graph, dtype, function->action, args, result, err);
}

static ad_node_id magnitude(ad_graph *graph, ad_node_id node)
{
    ad_dtype dtype = ad_graph_dtype(graph, node);
    bool has_sign = ad_dtype_is_signed(dtype) || ad_dtype_is_float(dtype);
    return has_sign ? ad_graph_unary(graph, AD_DO_ABS, node) : node;
}

static ad_node_id is_negative(ad_graph *graph, ad_node_id node)
{
    return ad_graph_binary(graph, AD_DO_LESS, node,
                           constant(graph, ad_graph_dtype(graph, node), 0));
}

static bool is_written_two(ad_graph *graph, const ad_value *value)
{
    if (!is_number(value) || graph->nodes[value->node].origin != AD_ORIGIN_TEXT)
        return false;
    return graph->nodes[ad_graph_cast(graph, value->node, AD_FLOAT64)].number.f64 == 2;
}

RULE(power)
{
    ad_dtype dtype = promote(graph, &args[0], &args[1]);
    if (is_written_two(graph, &args[1]))
        return apply_in(graph, dtype, AD_DO_MULTIPLY, (ad_value[]){args[0], args[0]}, result, err);
    if (dtype == AD_BOOL || ad_dtype_is_signed(dtype))
        return arithmetic(graph, function, args, result, err);
    if (kind_of(graph, &args[0]) == FLOATING || kind_of(graph, &args[1]) == FLOATING) {
        ad_action action = args[1].shape.rank == 0 ? AD_DO_POWER_BY_NUMBER : AD_DO_POWER;
        return apply_in(graph, dtype, action, args, result, err);
    }

    /* Integers that meet in a dtype where a negative exponent would not give 0 by itself. */
    ad_value operands[] = {args[0], args[1]};
    operands[1].node = magnitude(graph, args[1].node);
    AD_TRY(apply_in(graph, dtype, AD_DO_POWER, operands, result, err));
    result->node = ad_graph_where(graph, is_negative(graph, args[1].node),
                                  constant(graph, dtype, 0), result->node);
    return AD_OK;
}

RULE(bitwise)
{
    const ad_value *last = &args[function->arity - 1];
    ad_dtype dtype = last == args ? dtype_of(graph, args) : promote(graph, args, last);
    if (ad_dtype_is_float(dtype)) {
        return ad_fail(err, AD_INVALID, "'%s' takes bools or integers, but here works in %s%s",
                       function->name, ad_dtype_name(dtype),
                       last == args ? "" : "; a comparison beside it needs parentheses");
    }
    return apply_in(graph, dtype, function->action, args, result, err);
}

RULE(negation)
{
    ad_dtype dtype = dtype_of(graph, args);
    if (dtype == AD_BOOL)
        return ad_fail(err, AD_INVALID, "'-' is not defined on a bool; use ~ for logic");
    ad_node_id node = args->node;
    result->typing = args->typing;
    if (is_number(args) && dtype == AD_UINT64) {
        bool fits = can_hold(AD_INT64, -whole_value(graph, args));
        node = ad_graph_cast(graph, node, fits ? AD_INT64 : AD_FLOAT64);
        result->typing = fits ? AD_NUMBER : AD_HUGE_NUMBER;
    }
    result->node = ad_graph_unary(graph, function->action, node);
    return AD_OK;
}

RULE(absolute)
{
    (void)function, (void)err;
    result->node = magnitude(graph, args->node);
    result->typing = args->typing;
    return AD_OK;
}

RULE(classification)
{
    if (kind_of(graph, args) == FLOATING)
        return apply_in(graph, dtype_of(graph, args), function->action, args, result, err);
    result->node = constant(graph, AD_BOOL, function->action == AD_DO_ISFINITE);
    return AD_OK;
}

RULE(floating)
{
    ad_dtype dtype = result->typing == AD_TYPED ? AD_FLOAT32 : AD_FLOAT64;
    for (int i = 0; i < function->arity; i++) {
        if (!is_number(&args[i]) && dtype_of(graph, &args[i]) != AD_FLOAT32)
            dtype = AD_FLOAT64;
    }
    return apply_in(graph, dtype, function->action, args, result, err);
}

RULE(cast)
{
    ad_dtype dtype = ad_actions[function->action].result;
    if (args->typing == AD_HUGE_NUMBER && ad_dtype_is_integer(dtype))
        return refuse_number(graph, args, dtype, err);
    result->node = ad_graph_cast(graph, args->node, dtype);
    result->typing = AD_TYPED;
    return AD_OK;
}

RULE(choice)
{
    (void)function;
    ad_dtype dtype = promote(graph, &args[1], &args[2]);
    ad_node_id condition = ad_graph_cast(graph, args[0].node, AD_BOOL), a, b;
    AD_TRY(convert(graph, &args[1], dtype, &a, err));
    AD_TRY(convert(graph, &args[2], dtype, &b, err));
    result->node = ad_graph_where(graph, condition, a, b);
    result->sound = ad_graph_both(graph, args[0].sound,
                                  ad_graph_where(graph, condition, args[1].sound, args[2].sound));
    result->typing = AD_TYPED;
    return AD_OK;
}

/* Comparisons */

static bool holds(ad_action comparison, wide a, wide b)
{
    if (a == b)
        return comparison == AD_DO_LESS_EQUAL || comparison == AD_DO_EQUAL;
    return comparison == AD_DO_NOT_EQUAL || (a < b && comparison != AD_DO_EQUAL);
}

static ad_node_id compare_in(ad_graph *graph, ad_dtype dtype, ad_action comparison,
                             const ad_value *args)
{
    ad_node_id a = ad_graph_cast(graph, args[0].node, dtype);
    return ad_graph_binary(graph, comparison, a, ad_graph_cast(graph, args[1].node, dtype));
}

/* A number that the array's dtype cannot hold compares with every item as it does with 0. Whether
 * it can is a number too, so that one kernel serves all values. */
static ad_node_id compare_with_number(ad_graph *graph, ad_action comparison, const ad_value *args)
{
    const ad_value *number = &args[!is_number(args)], *array = &args[is_number(args)];
    ad_dtype dtype = kind_of(graph, array) == BOOLEAN ? AD_UINT8 : dtype_of(graph, array);
    wide value = whole_value(graph, number);
    bool otherwise = number == args ? holds(comparison, value, 0) : holds(comparison, 0, value);

    ad_origin origin = ad_origin_derive(graph->nodes[number->node].origin, dtype);
    ad_node_id fits = ad_graph_number(graph, AD_BOOL, (ad_scalar){can_hold(dtype, value)}, origin);
    origin = ad_origin_derive(origin, 2 * comparison + (number == args));
    ad_node_id fixed = ad_graph_number(graph, AD_BOOL, (ad_scalar){otherwise}, origin);
    return ad_graph_where(graph, fits, compare_in(graph, dtype, comparison, args), fixed);
}

static ad_node_id compare_numbers(ad_graph *graph, ad_action comparison, const ad_value *args)
{
    bool outcome = holds(comparison, whole_value(graph, &args[0]), whole_value(graph, &args[1]));
    ad_origin origin = ad_origin_derive(graph->nodes[args[0].node].origin, comparison) +
                       ad_origin_derive(graph->nodes[args[1].node].origin, ~comparison);
    return ad_graph_number(graph, AD_BOOL, (ad_scalar){outcome}, origin);
}

static ad_node_id compare_signed_with_uint64(ad_graph *graph, ad_action comparison,
                                             const ad_value *args)
{
    bool first = ad_dtype_is_signed(dtype_of(graph, args));
    ad_node_id negative = is_negative(graph, args[!first].node);
    ad_node_id fixed = constant(graph, AD_BOOL, holds(comparison, !first, first));
    return ad_graph_where(graph, negative, fixed, compare_in(graph, AD_UINT64, comparison, args));
}

RULE(comparison)
{
    if (kind_of(graph, &args[0]) == FLOATING || kind_of(graph, &args[1]) == FLOATING)
        return promoted(graph, function, args, result, err);
    ad_dtype dtype = promote(graph, &args[0], &args[1]);
    if (is_number(&args[0]) && is_number(&args[1]))
        result->node = compare_numbers(graph, function->action, args);
    else if (is_number(&args[0]) || is_number(&args[1]))
        result->node = compare_with_number(graph, function->action, args);
    else if (ad_dtype_is_float(dtype))
        result->node = compare_signed_with_uint64(graph, function->action, args);
    else
        result->node = compare_in(graph, dtype, function->action, args);
    return AD_OK;
}

RULE(mirrored)
{
    return comparison(graph, function, (ad_value[]){args[1], args[0]}, result, err);
}

static const ad_function functions[] = {
    {"+", 2, AD_DO_ADD, arithmetic},
    {"-", 2, AD_DO_SUBTRACT, arithmetic},
    {"*", 2, AD_DO_MULTIPLY, arithmetic},
    {"/", 2, AD_DO_DIVIDE, arithmetic},
    {"//", 2, AD_DO_FLOOR_DIVIDE, arithmetic},
    {"%", 2, AD_DO_REMAINDER, arithmetic},
    {"**", 2, AD_DO_POWER, power},
    {"-", 1, AD_DO_NEGATE, negation},
    {"&", 2, AD_DO_BIT_AND, bitwise},
    {"|", 2, AD_DO_BIT_OR, bitwise},
    {"^", 2, AD_DO_BIT_XOR, bitwise},
    {"~", 1, AD_DO_INVERT, bitwise},
    {"<", 2, AD_DO_LESS, comparison},
    {"<=", 2, AD_DO_LESS_EQUAL, comparison},
    {">", 2, AD_DO_LESS, mirrored},
    {">=", 2, AD_DO_LESS_EQUAL, mirrored},
    {"==", 2, AD_DO_EQUAL, comparison},
    {"!=", 2, AD_DO_NOT_EQUAL, comparison},
    {"where", 3, AD_DO_WHERE, choice},
    {"abs", 1, AD_DO_ABS, absolute},
    {"minimum", 2, AD_DO_MINIMUM, promoted},
    {"maximum", 2, AD_DO_MAXIMUM, promoted},
    {"isnan", 1, AD_DO_ISNAN, classification},
    {"isfinite", 1, AD_DO_ISFINITE, classification},
    {"bool", 1, AD_DO_TO_B8, cast},
    {"int8", 1, AD_DO_TO_I8, cast},
    {"int16", 1, AD_DO_TO_I16, cast},
    {"int32", 1, AD_DO_TO_I32, cast},
    {"int64", 1, AD_DO_TO_I64, cast},
    {"uint8", 1, AD_DO_TO_U8, cast},
    {"uint16", 1, AD_DO_TO_U16, cast},
    {"uint32", 1, AD_DO_TO_U32, cast},
    {"uint64", 1, AD_DO_TO_U64, cast},
    {"float32", 1, AD_DO_TO_F32, cast},
    {"float64", 1, AD_DO_TO_F64, cast},
    {"sqrt", 1, AD_DO_SQRT, floating},
    {"exp", 1, AD_DO_EXP, floating},
    {"log", 1, AD_DO_LOG, floating},
    {"log10", 1, AD_DO_LOG10, floating},
    {"sin", 1, AD_DO_SIN, floating},
    {"cos", 1, AD_DO_COS, floating},
    {"tan", 1, AD_DO_TAN, floating},
    {"arcsin", 1, AD_DO_ARCSIN, floating},
    {"arccos", 1, AD_DO_ARCCOS, floating},
    {"arctan", 1, AD_DO_ARCTAN, floating},
    {"arctan2", 2, AD_DO_ARCTAN2, floating},
    {"sinh", 1, AD_DO_SINH, floating},
    {"cosh", 1, AD_DO_COSH, floating},
    {"tanh", 1, AD_DO_TANH, floating},
    {"arcsinh", 1, AD_DO_ARCSINH, floating},
    {"hypot", 2, AD_DO_HYPOT, floating},
    {"floor", 1, AD_DO_FLOOR, floating},
    {"ceil", 1, AD_DO_CEIL, floating},
};

const ad_function *ad_function_find(const char *name, size_t length, int arity)
{
    for (const ad_function *f = functions; f < functions + AD_COUNT(functions); f++) {
        if (f->name[0] == name[0] && (!arity || f->arity == arity) && strlen(f->name) == length &&
            memcmp(f->name, name, length) == 0)
            return f;
    }
    return NULL;
}

static ad_status broadcast(ad_shape *shape, const ad_shape *other, ad_error *err)
{
    const ad_shape *shorter = shape->rank < other->rank ? shape : other;
    ad_shape both = shorter == shape ? *other : *shape;
    for (int i = 0; i < shorter->rank; i++) {
        int64_t *extent = &both.dims[both.rank - shorter->rank + i];
        if (*extent == 1) {
            *extent = shorter->dims[i];
        } else if (shorter->dims[i] != 1 && shorter->dims[i] != *extent) {
            return ad_fail(err, AD_INVALID, "shapes %s and %s do not broadcast",
                           ad_shape_format(shape).text, ad_shape_format(other).text);
        }
    }
    *shape = both;
    return AD_OK;
}

ad_status ad_function_apply(ad_graph *graph, const ad_function *function, ad_value *args,
                            ad_error *err)
{
    ad_value result = {.sound = AD_TRUE_NODE, .typing = AD_NUMBER};
    for (int i = 0; i < function->arity; i++) {
        AD_TRY(broadcast(&result.shape, &args[i].shape, err));
        result.sound = ad_graph_both(graph, result.sound, args[i].sound);
        if (!is_number(&args[i]))
            result.typing = AD_TYPED;
    }
    AD_TRY(function->rule(graph, function, args, &result, err));
    args[0] = result;
    return AD_OK;
}

ad_status ad_value_gather(ad_graph *graph, int variable, ad_dtype dtype, int64_t length,
                          ad_value *index, ad_error *err)
{
    if (index->typing == AD_HUGE_NUMBER)
        return refuse_number(graph, index, AD_INT64, err);
    if (kind_of(graph, index) != INTEGRAL) {
        return ad_fail(err, AD_INVALID, "an index must be an integer, but this one is %s",
                       ad_dtype_name(dtype_of(graph, index)));
    }
    /* As uint64, a negative index is past any end. Arrays of one length share the check. */
    ad_node_id position = ad_graph_cast(graph, index->node, AD_UINT64);
    ad_node_id end = ad_graph_number(graph, AD_UINT64, (ad_scalar){length}, AD_ORIGIN_LENGTH);
    ad_node_id inside = ad_graph_binary(graph, AD_DO_LESS, position, end);

    index->node = ad_graph_add(graph, (ad_step){AD_DO_GATHER, dtype, variable, {position, inside}});
    index->sound = ad_graph_both(graph, index->sound, inside);
    index->typing = AD_TYPED;
    return AD_OK;
}
