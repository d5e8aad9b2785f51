/* The operations about the daemon and the connection: hello, ping, ops, stats, attach, detach. */
#include "execution/request.h"

ad_status ad_op_hello(ad_call *call, const ad_hello_args *args)
{
    (void)args;
    const ad_backend *backend = ad_request_of(call)->client->service->backend;
    ad_writer *reply = ad_call_reply(call);
    ad_write_map(reply, 5);
    ad_write_count_pair(reply, "protocol", AD_PROTOCOL_VERSION);
    ad_write_string_pair(reply, "version", AD_VERSION);
    ad_write_string_pair(reply, "backend", backend->name);
    ad_write_string_pair(reply, "device", backend->device);
    ad_write_count_pair(reply, "max_message", AD_MAX_MESSAGE);
    return AD_OK;
}

ad_status ad_op_ping(ad_call *call, const ad_ping_args *args)
{
    (void)args;
    ad_write_string(ad_call_reply(call), "pong");
    return AD_OK;
}

static void write_choices(ad_writer *reply, const char *const *choices)
{
    size_t count = 0;
    while (choices[count])
        count++;
    ad_write_string(reply, "choices");
    ad_write_list(reply, count);
    for (size_t i = 0; i < count; i++)
        ad_write_string(reply, choices[i]);
}

static void write_arg(ad_writer *reply, const ad_arg_spec *arg)
{
    ad_write_map(reply, 4 + (arg->fallback != NULL) + (arg->choices != NULL));
    ad_write_string_pair(reply, "name", arg->name);
    ad_write_string_pair(reply, "kind", ad_arg_kind_names[arg->kind]);
    ad_write_string_pair(reply, "help", arg->help);
    ad_write_string(reply, "required");
    ad_write_item(reply, (ad_scalar){.bits = arg->required}, AD_BOOL);
    if (arg->fallback)
        ad_write_string_pair(reply, "default", arg->fallback);
    if (arg->choices)
        write_choices(reply, arg->choices);
}

static void write_op(ad_writer *reply, const ad_op_spec *op)
{
    ad_write_map(reply, 4);
    ad_write_string_pair(reply, "name", op->name);
    ad_write_string_pair(reply, "summary", op->summary);
    ad_write_string(reply, "args");
    ad_write_list(reply, op->arg_count);
    for (int i = 0; i < op->arg_count; i++)
        write_arg(reply, &op->args[i]);
    ad_write_string(reply, "outputs");
    ad_write_list(reply, op->output_count);
    for (int i = 0; i < op->output_count; i++) {
        ad_write_map(reply, 2);
        ad_write_string_pair(reply, "name", op->outputs[i].name);
        ad_write_string_pair(reply, "help", op->outputs[i].help);
    }
}

ad_status ad_op_ops(ad_call *call, const ad_ops_args *args)
{
    (void)args;
    ad_write_list(ad_call_reply(call), AD_OP_COUNT);
    for (int i = 0; i < AD_OP_COUNT; i++)
        write_op(ad_call_reply(call), &ad_ops[i]);
    return AD_OK;
}

ad_status ad_op_stats(ad_call *call, const ad_stats_args *args)
{
    (void)args;
    ad_request *request = ad_request_of(call);
    AD_TRY(ad_batch_wait(request->batch)); /* so that earlier requests hold nothing */

    ad_service *service = request->client->service;
    ad_writer *reply = ad_call_reply(call);
    ad_write_map(reply, 7);
    ad_write_count_pair(reply, "memory_used", service->store.memory.used);
    ad_write_count_pair(reply, "memory_limit", service->store.memory.limit);
    ad_write_count_pair(reply, "pinned_used", service->region_limits.pinned.used);
    ad_write_count_pair(reply, "pinned_limit", service->region_limits.pinned.limit);
    ad_write_count_pair(reply, "arrays", service->store.names);
    ad_write_count_pair(reply, "connections", service->connections);
    ad_write_count_pair(reply, "requests", service->requests);
    return AD_OK;
}

ad_status ad_op_attach(ad_call *call, const ad_attach_args *args)
{
    ad_request *request = ad_request_of(call);
    int64_t id;
    ad_stream_stalling(call->stream);
    AD_TRY(ad_regions_attach(&request->client->regions, request->descriptor, args->size.integer,
                             &id, call->error));
    ad_write_map(ad_call_reply(call), 1);
    ad_write_count_pair(ad_call_reply(call), "region", id);
    return AD_OK;
}

ad_status ad_op_detach(ad_call *call, const ad_detach_args *args)
{
    ad_request *request = ad_request_of(call);
    ad_stream_stalling(call->stream);
    AD_TRY(ad_batch_wait(request->batch));
    ad_write_nil(ad_call_reply(call));
    return ad_regions_detach(&request->client->regions, args->region.integer, call->error);
}
