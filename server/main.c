/* arrayd: reads its settings, opens a back end, and serves until it is told to stop. */
#include "kernels/expr/codegen/disk_cache.h"
#include "net/server.h"
#include "observe/monitor.h"
#include "process/config.h"
#include "process/device_loss.h"
#include "process/log.h"
#include "process/signals.h"
#include "process/supervisor.h"
#include "proto/support/system.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { EXIT_USAGE = 2, PROBE_MS = 1000 };

/* What is set up before the engine, and outlasts it. */
typedef struct {
    ad_tls tls;
    ad_monitor *monitor; /* NULL without --metrics */
    ad_backend *backend;
    ad_recorder *recorder; /* NULL without --record */
} daemon_parts;

static void prepare_process(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a file that is too large is then a failed write */
    ad_supervisor_connect();
    ad_raise_file_limit();
}

/* The daemon works without the folder, but compiles everything again after each start. */
static void check_cache_dir(const char *folder)
{
    ad_error why;
    if (ad_disk_cache_prepare(folder, &why) != AD_OK)
        ad_log(AD_LOG_WARNING, "compiled expressions will not be kept in %s, because %s", folder,
               why.text);
}

static void log_warning(const char *text)
{
    ad_log(AD_LOG_WARNING, "%s", text);
}

static ad_status open_backend(const ad_config *config, ad_backend **backend, ad_error *err)
{
    ad_backend_options options = {.device = (int)config->device,
                                  .cache_dir = config->cache_dir[0] ? config->cache_dir : NULL,
                                  .jit = config->jit,
                                  .warn = log_warning,
                                  .spins = config->poll_ns > 0,
                                  .threads = (int)config->threads};
    ad_error no_gpu = {0};
    if (config->backend == AD_BACKEND_CPU || ad_cuda_open(&options, backend, &no_gpu) != AD_OK) {
        if (config->backend == AD_BACKEND_CUDA)
            return ad_fail(err, AD_UNAVAILABLE, "cannot use the cuda back end: %s", no_gpu.text);
        AD_TRY(ad_cpu_open(&options, backend, err));
    }
    const char *why = config->backend != AD_BACKEND_AUTO ? "as asked"
                      : no_gpu.code == AD_OK             ? "because the GPU is usable"
                                                         : "because no GPU is usable: ";
    ad_log(AD_LOG_INFO, "arrayd %s uses the %s back end (%s), %s%s", AD_VERSION, (*backend)->name,
           (*backend)->device, why, no_gpu.text);
    bool compiles = config->backend != AD_BACKEND_CPU && no_gpu.code == AD_OK;
    if (compiles && config->jit != AD_JIT_OFF && options.cache_dir)
        check_cache_dir(options.cache_dir);
    return AD_OK;
}

/* NULL if nothing is missing. */
static const char *missing_protection(const ad_config *config)
{
    if (config->tokens[0])
        return config->tls_cert[0] ? NULL : "there is no TLS";
    return config->tls_cert[0] ? "there are no tokens" : "there are neither tokens nor TLS";
}

static ad_status open_listeners(const ad_config *config, ad_listeners *listeners, ad_error *err)
{
    const ad_addresses *addresses = &config->listen;
    const char *missing = missing_protection(config);
    if (missing && config->insecure)
        ad_log(AD_LOG_WARNING, "--insecure allows any address, although %s", missing);
    else
        listeners->unprotected = missing;
    listeners->mode = config->socket_mode;
    if (config->socket_mode & S_IWOTH && !config->tokens[0])
        ad_log(AD_LOG_WARNING, "--socket-mode lets in every user, although there are no tokens");
    for (int i = 0; i < addresses->count; i++)
        AD_TRY(ad_listeners_add(listeners, &addresses->each[i], err));
    return addresses->count == 0 ? ad_listeners_add_default(listeners, err) : AD_OK;
}

/* A reload must not cost the last save. */
static ad_status conclude(ad_engine *engine, ad_error *err)
{
    signal(SIGHUP, SIG_IGN);
    return ad_engine_conclude(engine, err);
}

static ad_status serve_clients(const ad_config *config, ad_engine *engine, ad_listeners *listeners,
                               ad_tls *tls, ad_error *err)
{
    ad_net_options options = {.tls = tls->context ? tls : NULL,
                              .poll_ns = config->poll_ns,
                              .max_connections = config->max_connections,
                              .hello_ms = config->hello_timeout_ms,
                              .stall_ms = config->stall_timeout_ms,
                              .peer_ms = config->peer_timeout_ms};
    return ad_serve(engine, listeners, &options, err);
}

static ad_status serve(const ad_config *config, daemon_parts *parts, ad_error *err)
{
    ad_backend *backend = parts->backend;
    ad_engine_options options = {
        .memory_limit =
            config->memory_limit ? (size_t)config->memory_limit : backend->default_memory_limit,
        .pinned_limit = config->pinned_limit,
        .buffer_limit = config->buffer_limit,
        .max_descriptors = config->max_descriptors,
        .tokens = config->tokens[0] ? config->tokens : NULL,
        .max_user_connections = config->max_user_connections,
        .max_names = config->max_names,
        .workers = (int)config->workers,
        .poll_ns = config->poll_ns,
        .recorder = parts->recorder,
        .times_requests = parts->monitor,
        .slow_ns = config->slow_request_ns,
        .probe_ms = backend->host_memory ? 0 : PROBE_MS,
        .on_loss = ad_exit_after_device_loss,
    };
    ad_engine *engine;
    AD_TRY(ad_engine_start(backend, &options, &engine, err));
    ad_log(AD_LOG_INFO, "memory limit %zu MiB, %d workers, polling for %lld us",
           options.memory_limit >> 20, options.workers, (long long)options.poll_ns / 1000);
    ad_monitor_watch(parts->monitor, ad_engine_read, engine);

    ad_listeners listeners = {0};
    ad_status status =
        config->state_dir[0] ? ad_engine_restore(engine, config->state_dir, err) : AD_OK;
    if (status == AD_OK)
        status = open_listeners(config, &listeners, err);
    if (status == AD_OK)
        status = serve_clients(config, engine, &listeners, &parts->tls, err);
    ad_listeners_close(&listeners);
    if (status == AD_OK)
        status = conclude(engine, err);
    ad_monitor_unwatch(parts->monitor);
    ad_engine_stop(engine);
    return status;
}

static ad_status serve_and_record(const ad_config *config, daemon_parts *parts, ad_error *err)
{
    int file;
    AD_TRY(ad_recorder_create_file(config->record, &file, err));
    ad_status status = ad_recorder_start(file, config->record_limit, &parts->recorder, err);
    if (status == AD_OK)
        status = serve(config, parts, err);
    /* A start that failed must not leave a file in the way of the next. */
    bool unused = status != AD_OK && ad_recorder_is_empty(parts->recorder);
    ad_recorder_stop(parts->recorder);
    if (unused)
        remove(config->record);
    return status;
}

static ad_status run_on_backend(const ad_config *config, daemon_parts *parts, ad_error *err)
{
    AD_TRY(open_backend(config, &parts->backend, err));
    ad_status status =
        config->record[0] ? serve_and_record(config, parts, err) : serve(config, parts, err);
    parts->backend->runtime->close(parts->backend);
    return status;
}

/* The certificate and the probes come before the slow part of the start. */
static ad_status run(const ad_config *config, ad_error *err)
{
    daemon_parts parts = {
        .tls = {.certificate = config->tls_cert,
                .key = config->tls_key[0] ? config->tls_key : config->tls_cert,
                .client_ca = config->tls_client_ca[0] ? config->tls_client_ca : NULL}};
    if (config->watch_stdin)
        AD_TRY(ad_stop_at_end_of_input(err));
    if (config->tls_cert[0])
        AD_TRY(ad_tls_load(&parts.tls, err));
    ad_status status =
        config->metrics.is_tcp ? ad_monitor_start(&config->metrics, &parts.monitor, err) : AD_OK;
    if (status == AD_OK)
        status = run_on_backend(config, &parts, err);
    ad_monitor_stop(parts.monitor);
    ad_tls_close(&parts.tls);
    return status;
}

static int run_and_log(const ad_config *config)
{
    ad_stop_signals_block();
    ad_log_open(config->log_level, config->log_format);
    prepare_process();
    ad_error err;
    ad_status status = run(config, &err);
    if (status != AD_OK)
        ad_log(AD_LOG_ERROR, "%s", err.text);
    ad_log_close();
    return status == AD_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    ad_config config;
    ad_error err;
    if (ad_config_load(argc, argv, &config, &err) != AD_OK) {
        fprintf(stderr, "arrayd: %s\nTry 'arrayd --help'.\n", err.text);
        return EXIT_USAGE;
    }
    if (config.help) {
        ad_config_print_help(stdout);
    } else if (config.version) {
        printf("arrayd %s\n", AD_VERSION);
    } else {
        return run_and_log(&config);
    }
    return EXIT_SUCCESS;
}
