/* The engine's start, its end, and what lasts between them. */
#include "observe/trace.h"
#include "process/phase.h"
#include "session/session.h"

#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

enum { PROGRAM_BYTES = 1 << 30 };

static ad_status open_batch(void *context, ad_worker *worker, void **state, ad_error *err)
{
    ad_service *service = &((ad_engine *)context)->service;
    ad_batch *batch = *state = malloc(sizeof *batch);
    if (!batch)
        return ad_fail_host_memory(err, sizeof *batch);
    ad_status status = ad_batch_open(batch, service->backend, &service->store.memory,
                                     &service->health, worker, err);
    if (status == AD_OK)
        ad_meters_add(&service->meters, &batch->meter);
    else
        free(batch);
    return status;
}

static void close_batch(void *batch)
{
    ad_batch_close(batch);
    free(batch);
}

static ad_status start_workers(ad_engine *engine, ad_error *err)
{
    /* While a GPU works, cores are free to poll, so that a small request need not wake one. */
    int64_t busy_poll_ns = engine->service.backend->host_memory ? 0 : AD_LONGEST_SPIN_NS;
    ad_scheduler_options options = {engine->options.workers,
                                    engine->options.poll_ns,
                                    busy_poll_ns,
                                    engine,
                                    open_batch,
                                    close_batch,
                                    ad_session_has_work,
                                    ad_session_has_quick_work,
                                    ad_session_serve};
    return ad_scheduler_start(&engine->scheduler, &options, err);
}

ad_status ad_engine_start(ad_backend *backend, const ad_engine_options *options,
                          ad_engine **started, ad_error *err)
{
    uint64_t random_bits;
    if (getentropy(&random_bits, sizeof random_bits) != 0)
        return ad_fail(err, AD_UNAVAILABLE, "the system gives no random numbers");
    ad_engine *engine = malloc(sizeof *engine);
    if (!engine)
        return ad_fail_host_memory(err, sizeof *engine);
    *engine = (ad_engine){
        .service = {.backend = backend,
                    .instance = random_bits >> 11, /* so that a float64 holds it */
                    .program_memory.limit = PROGRAM_BYTES,
                    .recorder = options->recorder,
                    .health.on_loss = options->on_loss,
                    .region_limits = {backend,
                                      {.limit = options->pinned_limit},
                                      {.limit = AD_MAX_REGIONS},
                                      options->max_descriptors}},
        .options = *options,
        .inbox_unpinned = PTHREAD_COND_INITIALIZER,
    };
    ad_buffer_budget_init(&engine->request_budget, options->buffer_limit / 2);
    ad_buffer_budget_init(&engine->reply_budget, options->buffer_limit / 2);
    backend->runtime->limit_memory(backend, options->memory_limit);
    ad_store_init(&engine->service.store, options->memory_limit);
    if (options->max_names)
        engine->service.store.max_names = options->max_names;

    ad_status status = ad_batch_open(&engine->instant, backend, &engine->service.store.memory,
                                     &engine->service.health, NULL, err);
    if (status != AD_OK) {
        free(engine);
        return status;
    }
    ad_service *service = &engine->service;
    ad_meters_add(&service->meters, &engine->instant.meter);
    ad_registry_init(&service->registry);
    ad_trace_start();
    service->max_user_connections = options->max_user_connections;
    if (options->tokens)
        status = ad_users_open(options->tokens, &service->store, &service->users, err);
    if (status == AD_OK)
        status = start_workers(engine, err);
    if (status == AD_OK && options->probe_ms)
        status = ad_probe_start(&engine->probe, backend, &service->health, options->probe_ms, err);
    if (status == AD_OK)
        *started = engine;
    else
        ad_engine_stop(engine);
    return status;
}

static ad_status close_stream(ad_stream *stream, ad_status status, ad_error *err)
{
    *err = stream->error;
    ad_stream_close(stream);
    return status;
}

ad_status ad_engine_restore(ad_engine *engine, const char *state_dir, ad_error *err)
{
    ad_service *service = &engine->service;
    ad_phase_enter(AD_RESTORING);
    service->saves.are_possible = true;
    ad_stream *stream;
    AD_TRY(ad_stream_open(service->backend, (ad_stream_owner){0}, &stream, err));
    ad_status status = ad_snapshot_open(state_dir, &service->store, stream, &service->snapshot);
    return close_stream(stream, status, err);
}

ad_status ad_engine_conclude(ad_engine *engine, ad_error *err)
{
    ad_service *service = &engine->service;
    AD_TRY(ad_health_check(&service->health, err));
    if (!service->snapshot)
        return AD_OK;
    ad_phase_enter(AD_SAVING);
    ad_stream *stream;
    ad_snapshot_size size;
    AD_TRY(ad_stream_open(service->backend, (ad_stream_owner){0}, &stream, err));
    return close_stream(stream, ad_service_save(service, stream, &size), err);
}

void ad_engine_read(void *context, ad_readings *readings)
{
    ad_engine *engine = context;
    ad_service *service = &engine->service;
    *readings = (ad_readings){
        .backend = service->backend,
        .flows = ad_meters_flows(&service->meters),
        .memory_used = service->store.memory.used,
        .memory_limit = service->store.memory.limit,
        .pinned_used = service->region_limits.pinned.used,
        .pinned_limit = service->region_limits.pinned.limit,
        .exported = service->store.exports.bytes,
        .mappings = service->store.exports.lease_count,
        .arrays = service->store.names,
        .programs = service->store.programs,
        .connections = service->connections,
        .busy_workers = engine->scheduler.serving,
        .has_state_dir = service->saves.are_possible,
        .saves = service->saves.tried,
        .failed_saves = service->saves.failed,
        .saved_at = service->saves.last_at,
    };
    ad_meters_sum(&service->meters, &readings->work);
    pthread_mutex_lock(&service->store.lock);
    readings->accounts = service->store.accounts;
    pthread_mutex_unlock(&service->store.lock);
}

bool ad_engine_occupies_device(const ad_engine *engine)
{
    return !engine->service.backend->host_memory && engine->scheduler.serving > 0;
}

bool ad_engine_has_users(const ad_engine *engine)
{
    return engine->service.users;
}

void ad_engine_reload_users(ad_engine *engine)
{
    if (engine->service.users)
        ad_users_reload(engine->service.users);
}

void ad_engine_trim(ad_engine *engine)
{
    ad_backend *backend = engine->service.backend;
    ad_exports_collect(&engine->service.store.exports);
    backend->runtime->trim(backend);
    if (!ad_buffers_trim())
        return;
#ifdef __GLIBC__
    malloc_trim(0); /* by itself it gives back only the top of each arena */
#endif
}

void ad_engine_stop(ad_engine *engine)
{
    ad_probe_stop(&engine->probe);
    ad_scheduler_stop(&engine->scheduler);
    /* Without a stream the device is lost, and the arrays with it. */
    ad_stream *stream;
    ad_error ignored;
    if (ad_stream_open(engine->service.backend, (ad_stream_owner){0}, &stream, &ignored) == AD_OK) {
        ad_store_clear(&engine->service.store, stream);
        ad_stream_close(stream);
    }
    ad_snapshot_close(engine->service.snapshot);
    ad_users_close(engine->service.users);
    ad_batch_close(&engine->instant);
    free(engine);
}
