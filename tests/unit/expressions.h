/* The variables for the tests of the expression compiler. They have no data. */
#pragma once

#include "kernels/expr/parse/expression.h"
#include "support/runner.h"

#include <string.h>

#define ARRAY(text, type, rank, ...)                                                               \
    {                                                                                              \
        text, sizeof text - 1, type, .shape = { rank, {__VA_ARGS__} }                              \
    }

static inline ad_status parse_with(const char *text, int64_t k, ad_expression *expression,
                                   ad_error *err)
{
    static ad_variable variables[] = {
        {"k", 1, AD_INT64, .is_number = true},
        {"two", 3, AD_INT64, .is_number = true, .number = {2}},
        ARRAY("b", AD_BOOL, 1, 64),
#define DTYPE(ID, name, TAG, tag, ...) ARRAY(#tag, AD_##ID, 1, 64),
#include "proto/dtypes.def"
        ARRAY("one", AD_FLOAT32, 0, 0),
        ARRAY("three", AD_FLOAT32, 1, 3),
        ARRAY("column", AD_FLOAT32, 2, 5, 1),
        ARRAY("cube", AD_FLOAT32, 3, 7, 5, 64),
        ARRAY("tall", AD_INT8, 2, 1LL << 32, 1),
        ARRAY("η", AD_FLOAT32, 1, 64),
    };
    variables[0].number.i64 = k;
    return ad_expression_parse(text, strlen(text), variables, AD_COUNT(variables), expression, err);
}

/* The job that stores the first `stored` results. It lasts until the next call. */
static inline ad_status try_job(const char *text, int64_t k, int stored, ad_eval_job **job,
                                ad_error *err)
{
    static ad_eval_job latest;
    *job = &latest;
    void *outputs[AD_MAX_RESULTS] = {0};
    for (int i = 0; i < stored; i++)
        outputs[i] = &outputs[i];

    ad_expression expression;
    AD_TRY(parse_with(text, k, &expression, err));
    ad_status status = ad_expression_job(&expression, outputs, &latest, err);
    ad_expression_free(&expression);
    return status;
}

static inline const ad_eval_job *job_with(const char *text, int64_t k, int stored)
{
    ad_eval_job *job;
    ad_error err = {0};
    ad_status status = try_job(text, k, stored, &job, &err);
    ck_assert_msg(status == AD_OK, "%.80s: %s", text, err.text);
    return job;
}

static inline const ad_eval_job *job_of(const char *text)
{
    return job_with(text, 1, AD_MAX_RESULTS);
}
