/* Prepares a call, and finds its operation's handler. */
#include "ops/call/call.h"

// clang-format off
#define HANDLER_STORE(name)
#define HANDLER_ANALYSIS HANDLER_CORE
#define HANDLER_CORE(name) case AD_OP_##name: return ad_op_##name(call, &args->name##_args);
// clang-format on

ad_status ad_call_compute(ad_call *call, const ad_args *args)
{
    switch (call->op->id) {
#define OP(name, group, ...) HANDLER_##group(name)
#include "proto/ops.def"
    default:
        return ad_invalid(call, "%s is not a core or analysis operation", call->op->name);
    }
}

static ad_status upload_literals(ad_call *call)
{
    for (const ad_link *link = call->literals; link; link = link->next) {
        ad_arg *arg = link->item;
        void *data = NULL;
        if (arg->array.length > 0) {
            AD_TRY(ad_scratch(call->stream, arg->array.length, ad_dtype_width(arg->array.dtype),
                              &data));
            AD_TRY(ad_call_copy(call, data, arg));
        }
        arg->array.data = data;
        arg->on_host = false;
    }
    return AD_OK;
}

static ad_status name_outputs_from_table(ad_call *call)
{
    const ad_op_spec *op = call->op;
    ad_text names[1 + AD_MAX_TUPLE];
    for (int i = 0; i < op->output_count; i++)
        names[i] = ad_text_of(op->outputs[i].name);
    return ad_call_name_outputs(call, op->output_count > 1 ? names : NULL, op->output_count);
}

ad_status ad_call_prepare(ad_call *call)
{
    if (!(call->op->traits & AD_COPIES_ITSELF))
        AD_TRY(upload_literals(call));
    if (call->op->output_count > 0 && !(call->op->traits & AD_NAMES_OUTPUTS))
        AD_TRY(name_outputs_from_table(call));
    return AD_OK;
}
