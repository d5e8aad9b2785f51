/* arrayd: reads its settings, opens a back end, and serves until it is told to stop. */
#include "config/config.h"
#include "log/log.h"
#include "net/server.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { EXIT_USAGE = 2 };

static void prepare_process(void)
{
    signal(SIGPIPE, SIG_IGN);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static ad_status open_backend(const ad_config *config, ad_backend **backend, ad_error *err)
{
    ad_backend_options options = {.device = (int)config->device,
                                  .cache_dir = config->cache_dir[0] ? config->cache_dir : NULL,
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
    return AD_OK;
}

static ad_status open_listeners(const ad_addresses *addresses, ad_listeners *listeners,
                                ad_error *err)
{
    for (int i = 0; i < addresses->count; i++)
        AD_TRY(ad_listeners_add(listeners, &addresses->each[i], err));
    return addresses->count == 0 ? ad_listeners_add_default(listeners, err) : AD_OK;
}

static ad_status serve(const ad_config *config, ad_backend *backend, ad_recorder *recorder,
                       ad_error *err)
{
    ad_engine_options options = {
        .memory_limit =
            config->memory_limit ? (size_t)config->memory_limit : backend->default_memory_limit,
        .pinned_limit = config->pinned_limit,
        .max_descriptors = config->max_descriptors,
        .tokens = config->tokens[0] ? config->tokens : NULL,
        .max_names = config->max_names,
        .workers = (int)config->workers,
        .poll_ns = config->poll_ns,
        .recorder = recorder,
    };
    ad_engine *engine;
    AD_TRY(ad_engine_start(backend, &options, &engine, err));
    ad_log(AD_LOG_INFO, "memory limit %zu MiB, %d workers, polling for %lld us",
           options.memory_limit >> 20, options.workers, (long long)options.poll_ns / 1000);

    ad_listeners listeners = {0};
    ad_status status = open_listeners(&config->listen, &listeners, err);
    if (status == AD_OK)
        status = ad_serve(engine, &listeners, config->poll_ns, err);
    ad_listeners_close(&listeners);
    ad_engine_stop(engine);
    return status;
}

static ad_status serve_and_record(const ad_config *config, ad_backend *backend, ad_error *err)
{
    int file;
    AD_TRY(ad_recorder_create_file(config->record, &file, err));
    ad_recorder *recorder = NULL;
    ad_status status = ad_recorder_start(file, config->record_limit, &recorder, err);
    if (status == AD_OK)
        status = serve(config, backend, recorder, err);
    /* A start that failed must not leave a file in the way of the next. */
    bool unused = status != AD_OK && ad_recorder_is_empty(recorder);
    ad_recorder_stop(recorder);
    if (unused)
        remove(config->record);
    return status;
}

static ad_status run(const ad_config *config, ad_error *err)
{
    ad_backend *backend;
    prepare_process();
    AD_TRY(open_backend(config, &backend, err));
    ad_status status = config->record[0] ? serve_and_record(config, backend, err)
                                         : serve(config, backend, NULL, err);
    backend->runtime->close(backend);
    return status;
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
    } else if (run(&config, &err) != AD_OK) {
        ad_log(AD_LOG_ERROR, "%s", err.text);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
