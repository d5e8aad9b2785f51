/* Parses by precedence climbing, and types each operation as it is met. Only nesting recurses. */
#include "kernels/expr/expression.h"

#include "kernels/expr/lexer.h"
#include "kernels/expr/typing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef enum { NOT_BINARY, COMPARISON, BIT_OR, BIT_XOR, BIT_AND, SUM, PRODUCT } precedence;

typedef struct {
    const ad_token *name;
    ad_value value;
} binding;

typedef struct {
    const char *text;
    const ad_token *token; /* the next one */
    int depth;
    const ad_variable *variables;
    int variable_count;
    binding *bindings;
    int binding_count;
    ad_graph *graph;
    ad_error *err;
} parser;

#define fail_at(p, token, code, ...)                                                               \
    (ad_error_set((p)->err, code, __VA_ARGS__),                                                    \
     ad_locate_error((p)->err, (p)->text, (token)->text), code)
#define SHOW(token) ad_token_shown(token), (token)->text

static ad_status parse_binary(parser *p, precedence lowest, ad_value *value);

/* Tokens */

static bool spells(const ad_token *token, const char *text, size_t length)
{
    return (size_t)token->length == length && length && token->text[0] == text[0] &&
           memcmp(token->text, text, length) == 0;
}

static bool is(const ad_token *token, const char *text)
{
    return spells(token, text, strlen(text));
}

static bool accept(parser *p, const char *symbol)
{
    bool found = is(p->token, symbol);
    p->token += found;
    return found;
}

static ad_status unexpected(parser *p, const char *expected)
{
    const ad_token *token = p->token;
    if (token->kind == AD_TOKEN_END || token->kind == AD_TOKEN_NEWLINE) {
        return fail_at(p, token, AD_INVALID, "expected %s, but the %s ends", expected,
                       token->kind == AD_TOKEN_END ? "text" : "line");
    }
    return fail_at(p, token, AD_INVALID, "expected %s, but found '%.*s'", expected, SHOW(token));
}

static precedence precedence_of(const ad_token *token)
{
    switch (token->kind == AD_TOKEN_SYMBOL ? token->text[0] : 0) {
    case '=':
        return token->length == 2 ? COMPARISON : NOT_BINARY;
    case '<':
    case '>':
    case '!':
        return COMPARISON;
    case '|':
        return BIT_OR;
    case '^':
        return BIT_XOR;
    case '&':
        return BIT_AND;
    case '+':
    case '-':
        return SUM;
    case '*':
    case '/':
    case '%':
        return PRODUCT;
    default:
        return NOT_BINARY;
    }
}

/* Names */

static const ad_variable *find_variable(const parser *p, const ad_token *name)
{
    for (int i = 0; i < p->variable_count; i++) {
        if (spells(name, p->variables[i].name, p->variables[i].name_length))
            return &p->variables[i];
    }
    return NULL;
}

static binding *find_binding(const parser *p, const ad_token *name)
{
    for (int i = 0; i < p->binding_count; i++) {
        if (spells(name, p->bindings[i].name->text, p->bindings[i].name->length))
            return &p->bindings[i];
    }
    return NULL;
}

static bool is_bool(const ad_token *name)
{
    return is(name, "True") || is(name, "False");
}

static ad_value number(parser *p, ad_dtype dtype, ad_scalar scalar, ad_origin origin)
{
    ad_node_id node = ad_graph_number(p->graph, dtype, scalar, origin);
    return (ad_value){.node = node, .sound = AD_TRUE_NODE, .typing = AD_NUMBER};
}

static ad_value value_of_variable(parser *p, const ad_variable *variable)
{
    int index = (int)(variable - p->variables);
    if (variable->is_number)
        return number(p, variable->dtype, variable->number, AD_ORIGIN_VARIABLE + index);
    ad_step load = {.action = AD_DO_LOAD, .dtype = variable->dtype, .slot = index};
    return (ad_value){ad_graph_add(p->graph, load), AD_TRUE_NODE, AD_TYPED, variable->shape};
}

/* Comes before anything that adds nodes. */
static ad_status make_room(parser *p, const ad_token *at)
{
    if (p->graph->capacity - p->graph->count < AD_NODES_PER_OPERATION)
        return fail_at(p, at, AD_LIMIT, "there are too many operations");
    return AD_OK;
}

static ad_status resolve(parser *p, const ad_token *name, ad_value *value)
{
    AD_TRY(make_room(p, name));
    const ad_variable *variable = find_variable(p, name);
    const binding *bound = variable ? NULL : find_binding(p, name);
    if (is_bool(name)) {
        *value = number(p, AD_BOOL, (ad_scalar){is(name, "True")}, AD_ORIGIN_TEXT);
    } else if (variable) {
        *value = value_of_variable(p, variable);
    } else if (bound) {
        *value = bound->value;
    } else if (is(name, "pi") || is(name, "inf") || is(name, "nan")) {
        double real = is(name, "pi") ? M_PI : is(name, "inf") ? INFINITY : NAN;
        *value = number(p, AD_FLOAT64, (ad_scalar){.f64 = real}, AD_ORIGIN_TEXT);
    } else {
        return fail_at(p, name, AD_INVALID, "'%.*s' is neither in vars nor assigned before this",
                       SHOW(name));
    }
    return AD_OK;
}

/* Expressions */

/* Leaves the result in args[0]. */
static ad_status apply(parser *p, const ad_token *name, int arity, ad_value *args)
{
    AD_TRY(make_room(p, name));
    const ad_function *function = ad_function_find(name->text, name->length, arity);
    ad_status status = ad_function_apply(p->graph, function, args, p->err);
    if (status != AD_OK)
        ad_locate_error(p->err, p->text, name->text);
    return status;
}

static ad_status parse_call(parser *p, const ad_token *name, ad_value *value)
{
    const ad_function *function = ad_function_find(name->text, name->length, 0);
    if (!function)
        return fail_at(p, name, AD_INVALID, "there is no function '%.*s'", SHOW(name));

    ad_value args[3], extra;
    int count = 0;
    for (; !accept(p, ")"); count++) {
        AD_TRY(parse_binary(p, COMPARISON, count < function->arity ? &args[count] : &extra));
        if (!accept(p, ",") && !is(p->token, ")"))
            return unexpected(p, "',' or ')'");
    }
    if (count != function->arity) {
        return fail_at(p, name, AD_INVALID, "%s takes %d argument%s, but was given %d",
                       function->name, function->arity, function->arity > 1 ? "s" : "", count);
    }
    AD_TRY(apply(p, name, count, args));
    *value = args[0];
    return AD_OK;
}

static ad_status parse_gather(parser *p, const ad_token *name, ad_value *value)
{
    const ad_variable *source = find_variable(p, name);
    if (!source || source->is_number || is_bool(name)) {
        return fail_at(p, name, AD_INVALID, "only an array in vars can be indexed, not '%.*s'",
                       SHOW(name));
    }
    if (source->shape.rank != 1) {
        return fail_at(p, name, AD_INVALID, "'%.*s' has shape %s, but must be 1-D to be indexed",
                       SHOW(name), ad_shape_format(&source->shape).text);
    }
    const ad_token *index = p->token;
    AD_TRY(parse_binary(p, COMPARISON, value));
    if (!accept(p, "]"))
        return unexpected(p, "']'");
    AD_TRY(make_room(p, name));
    ad_status status = ad_value_gather(p->graph, (int)(source - p->variables), source->dtype,
                                       source->shape.dims[0], value, p->err);
    if (status != AD_OK)
        ad_locate_error(p->err, p->text, index->text);
    return status;
}

static ad_status parse_number(parser *p, ad_value *value)
{
    AD_TRY(make_room(p, p->token));
    ad_scalar scalar;
    ad_dtype dtype = ad_token_number(p->token, &scalar);
    *value = number(p, dtype, scalar, AD_ORIGIN_TEXT);
    if (p->token->kind == AD_TOKEN_INTEGER && dtype == AD_FLOAT64)
        value->typing = AD_HUGE_NUMBER;
    p->token++;
    return AD_OK;
}

static ad_status parse_primary(parser *p, ad_value *value)
{
    const ad_token *token = p->token;
    if (token->kind == AD_TOKEN_INTEGER || token->kind == AD_TOKEN_FLOAT)
        return parse_number(p, value);
    if (accept(p, "(")) {
        AD_TRY(parse_binary(p, COMPARISON, value));
        return accept(p, ")") ? AD_OK : unexpected(p, "')'");
    }
    if (token->kind != AD_TOKEN_NAME)
        return unexpected(p, "a value");
    p->token++;
    if (accept(p, "("))
        return parse_call(p, token, value);
    return accept(p, "[") ? parse_gather(p, token, value) : resolve(p, token, value);
}

static ad_status parse_unary(parser *p, ad_value *value);

static ad_status parse_power(parser *p, ad_value *value)
{
    AD_TRY(parse_primary(p, value));
    const ad_token *symbol = p->token;
    if (!accept(p, "**"))
        return AD_OK;
    ad_value args[2] = {*value};
    AD_TRY(parse_unary(p, &args[1]));
    AD_TRY(apply(p, symbol, 2, args));
    *value = args[0];
    return AD_OK;
}

/* Every cycle of calls passes through here. */
static ad_status parse_unary(parser *p, ad_value *value)
{
    const ad_token *symbol = p->token;
    if (p->depth++ > AD_MAX_NESTING)
        return fail_at(p, symbol, AD_LIMIT, "nesting is deeper than %d levels", AD_MAX_NESTING);
    if (accept(p, "-") || accept(p, "~")) {
        AD_TRY(parse_unary(p, value));
        AD_TRY(apply(p, symbol, 1, value));
    } else {
        AD_TRY(parse_power(p, value));
    }
    p->depth--;
    return AD_OK;
}

static ad_status parse_binary(parser *p, precedence lowest, ad_value *value)
{
    ad_value args[2];
    AD_TRY(parse_unary(p, &args[0]));
    bool compared = false;
    for (precedence level; (level = precedence_of(p->token)) >= lowest;) {
        const ad_token *symbol = p->token++;
        if (compared)
            return fail_at(p, symbol, AD_INVALID,
                           "comparisons do not chain; write (a < b) & (b < c)");
        compared = level == COMPARISON;
        AD_TRY(parse_binary(p, level + 1, &args[1]));
        AD_TRY(apply(p, symbol, 2, args));
    }
    *value = args[0];
    return AD_OK;
}

/* Statements */

static bool is_target(const ad_token *token)
{
    return token->kind == AD_TOKEN_NAME && is(token + 1, "=");
}

static bool accept_separator(parser *p)
{
    bool found = accept(p, ";");
    if (p->token->kind != AD_TOKEN_NEWLINE)
        return found;
    p->token++;
    return true;
}

static ad_status assign(parser *p, const ad_token *name, const ad_value *value)
{
    if (is_bool(name) || find_variable(p, name)) {
        return fail_at(p, name, AD_INVALID, "'%.*s' is %s, and cannot be assigned", SHOW(name),
                       is_bool(name) ? "a constant" : "in vars");
    }
    binding *bound = find_binding(p, name);
    *(bound ? bound : &p->bindings[p->binding_count++]) = (binding){name, *value};
    return AD_OK;
}

static ad_status parse_assignment(parser *p)
{
    const ad_token *targets = p->token;
    while (is_target(p->token))
        p->token += 2;
    const ad_token *end = p->token;
    ad_value value;
    AD_TRY(parse_binary(p, COMPARISON, &value));
    for (const ad_token *name = targets; name < end; name += 2)
        AD_TRY(assign(p, name, &value));
    if (!accept_separator(p) && p->token->kind != AD_TOKEN_END)
        return unexpected(p, "an operator, ';' or a new line");
    return p->token->kind == AD_TOKEN_END ? unexpected(p, "a result after the assignments") : AD_OK;
}

static ad_status add_result(parser *p, const ad_token *at, const ad_value *value,
                            ad_expression *expression)
{
    if (value->typing == AD_HUGE_NUMBER)
        return fail_at(p, at, AD_INVALID, "the result is an integer that no dtype can hold");
    if (expression->result_count == AD_MAX_RESULTS)
        return fail_at(p, at, AD_LIMIT, "a tuple has at most %d names", AD_MAX_RESULTS);
    if (expression->result_count && !ad_shape_equal(&value->shape, &expression->shape)) {
        return fail_at(p, at, AD_INVALID, "'%.*s' has shape %s, but the outputs before it have %s",
                       SHOW(at), ad_shape_format(&value->shape).text,
                       ad_shape_format(&expression->shape).text);
    }
    AD_TRY(make_room(p, at));
    expression->shape = value->shape;
    expression->sound = ad_graph_both(p->graph, expression->sound, value->sound);
    expression->results[expression->result_count++] =
        (ad_result){.dtype = ad_graph_dtype(p->graph, value->node), .node = value->node};
    return AD_OK;
}

static ad_status add_named_result(parser *p, const ad_token *name, ad_expression *expression)
{
    for (int i = 0; i < expression->result_count; i++) {
        if (spells(name, expression->results[i].name, expression->results[i].name_length))
            return AD_OK;
    }
    ad_value value;
    AD_TRY(resolve(p, name, &value));
    AD_TRY(add_result(p, name, &value, expression));
    ad_result *result = &expression->results[expression->result_count - 1];
    result->name = name->text;
    result->name_length = name->length;
    return AD_OK;
}

static ad_status parse_tuple(parser *p, ad_expression *expression)
{
    int open = 0;
    while (accept(p, "("))
        open++;
    do {
        if (is_bool(p->token))
            return unexpected(p, "an assigned name");
        AD_TRY(add_named_result(p, p->token++, expression));
    } while (accept(p, ",") && p->token->kind == AD_TOKEN_NAME);
    for (; open; open--) {
        if (!accept(p, ")"))
            return unexpected(p, "')', since a tuple holds only names");
    }
    return AD_OK;
}

static bool starts_tuple(const ad_token *token)
{
    while (is(token, "("))
        token++;
    return token->kind == AD_TOKEN_NAME && is(token + 1, ",");
}

static ad_status parse_text(parser *p, ad_expression *expression)
{
    while (is_target(p->token))
        AD_TRY(parse_assignment(p));

    const ad_token *start = p->token;
    bool tuple = starts_tuple(start);
    if (tuple) {
        AD_TRY(parse_tuple(p, expression));
    } else {
        ad_value value;
        AD_TRY(parse_binary(p, COMPARISON, &value));
        AD_TRY(add_result(p, start, &value, expression));
    }
    bool separated = accept_separator(p);
    if (p->token->kind == AD_TOKEN_END)
        return AD_OK;
    if (separated)
        return fail_at(p, start, AD_INVALID, "only the last statement may be a result");
    if (tuple || is(p->token, ","))
        return unexpected(p, "the end, since a tuple holds only names and comes last");
    return unexpected(p, "an operator or the end");
}

ad_status ad_expression_parse(const char *text, size_t length, const ad_variable *variables,
                              size_t variable_count, ad_expression *expression, ad_error *err)
{
    if (length > AD_MAX_EXPRESSION) {
        return ad_fail(err, AD_LIMIT, "expr has %zu bytes, but the most is %d", length,
                       AD_MAX_EXPRESSION);
    }
    if (variable_count > AD_MAX_VARIABLES) {
        return ad_fail(err, AD_LIMIT, "vars has %zu entries, but the most is %d", variable_count,
                       AD_MAX_VARIABLES);
    }

    /* One block, sized for the worst text of this length and mostly never touched. */
    int capacity = (int)ad_min(AD_MAX_NODES, 2 * AD_NODES_PER_OPERATION + 8 * (int64_t)length);
    ad_node *nodes = malloc(capacity * sizeof(ad_node) + (length + 1) * sizeof(ad_token) +
                            length / 2 * sizeof(binding));
    if (!nodes)
        return ad_fail(err, AD_OUT_OF_MEMORY, "the host has no memory to parse expr");
    ad_token *tokens = (ad_token *)(nodes + capacity);

    expression->result_count = 0;
    expression->variables = variables;
    expression->sound = AD_TRUE_NODE;
    ad_graph_init(&expression->graph, nodes, capacity);
    parser p = {
        .text = text,
        .token = tokens,
        .variables = variables,
        .variable_count = (int)variable_count,
        .bindings = (binding *)(tokens + length + 1),
        .graph = &expression->graph,
        .err = err,
    };
    ad_status status = ad_tokenize(text, length, tokens, err);
    if (status == AD_OK)
        status = parse_text(&p, expression);
    if (status != AD_OK)
        ad_expression_free(expression);
    return status;
}

void ad_expression_free(ad_expression *expression)
{
    free(expression->graph.nodes);
}
