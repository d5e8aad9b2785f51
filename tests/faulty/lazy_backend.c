#include "faulty/lazy_backend.h"

#include <stdlib.h>

lazy_controls lazy;

static ad_runtime real_runtime, lazy_runtime;
static ad_kernels real_kernels, lazy_kernels;

typedef struct {
    enum { COPY, RELEASE, FILL, REDUCE } kind;
    void *to;
    const void *from;
    size_t bytes;
    ad_fill_job fill;
    ad_reduce_job reduce;
} step;

enum { MAX_STEPS = 1024 };

/* A stream is used by one thread, and a thread here has one stream. */
static _Thread_local struct {
    step *steps;
    int count;
    void (*stalling)(void *context);
} queue;

static void catch_up(ad_stream *stream)
{
    int count = queue.count;
    queue.count = 0;
    for (int i = 0; i < count; i++) {
        step *next = &queue.steps[i];
        if (next->kind == RELEASE)
            real_runtime.release(stream, next->to, next->bytes);
        else if (next->kind == COPY   ? real_runtime.copy(stream, next->to, next->from, next->bytes)
                 : next->kind == FILL ? real_kernels.fill(stream, &next->fill)
                                      : real_kernels.reduce(stream, &next->reduce))
            abort();
    }
}

static void report_stall(void *context)
{
    queue.stalling(context);
    sem_post(&lazy.stalled);
}

static ad_status defer(ad_stream *stream, step later)
{
    if (queue.count == MAX_STEPS)
        catch_up(stream);
    queue.steps[queue.count++] = later;
    return AD_OK;
}

static ad_status open_stream(ad_backend *backend, ad_stream **stream, ad_error *err)
{
    queue.steps = calloc(MAX_STEPS, sizeof(step));
    return real_runtime.open_stream(backend, stream, err);
}

static void close_stream(ad_stream *stream)
{
    catch_up(stream);
    free(queue.steps);
    real_runtime.close_stream(stream);
}

static void pass_gate(void)
{
    sem_post(&lazy.entered);
    sem_wait(&lazy.released);
}

static ad_status wait_for(ad_stream *stream)
{
    if (atomic_exchange(&lazy.wait_gated, false))
        pass_gate();
    lazy.waits++;
    catch_up(stream);
    if (lazy.fail_waits)
        return ad_fail(&stream->error, AD_UNAVAILABLE, "the device is lost");
    return AD_OK;
}

static ad_status allocate(ad_stream *stream, size_t bytes, void **data)
{
    /* The first is the stream's arena, by when it has its owner. */
    if (!stream->arena && stream->owner.stalling) {
        queue.stalling = stream->owner.stalling;
        stream->owner.stalling = report_stall;
    }
    if (stream->arena) {
        lazy.allocations++;
        if (lazy.fail_allocation == 1)
            return ad_fail(&stream->error, AD_OUT_OF_MEMORY, "the device is full");
        lazy.fail_allocation -= lazy.fail_allocation > 1;
    }
    return real_runtime.allocate(stream, bytes, data);
}

static void release(ad_stream *stream, void *data, size_t bytes)
{
    defer(stream, (step){RELEASE, data, .bytes = bytes});
}

static ad_status copy(ad_stream *stream, void *to, const void *from, size_t bytes)
{
    return defer(stream, (step){COPY, to, from, .bytes = bytes});
}

static ad_status fill(ad_stream *stream, ad_fill_job *job)
{
    return defer(stream, (step){FILL, .fill = *job});
}

#define KERNEL(name)                                                                               \
    static ad_status in_order_##name(ad_stream *stream, ad_##name##_job *job)                      \
    {                                                                                              \
        catch_up(stream);                                                                          \
        return real_kernels.name(stream, job);                                                     \
    }
#include "kernels/kernels.def"

/* It cannot wait if its scratch has to be allocated, which may fail. */
static ad_status reduce(ad_stream *stream, ad_reduce_job *job)
{
    return lazy.prompt_reductions ? in_order_reduce(stream, job)
                                  : defer(stream, (step){REDUCE, .reduce = *job});
}

static ad_status scatter(ad_stream *stream, ad_scatter_job *job)
{
    if (atomic_exchange(&lazy.gated, false)) {
        queue.stalling(stream->owner.context);
        pass_gate();
    }
    return in_order_scatter(stream, job);
}

static ad_status check_offsets(ad_stream *stream, ad_check_offsets_job *job)
{
    lazy.offset_checks++;
    return in_order_check_offsets(stream, job);
}

static ad_status parents_to_offsets(ad_stream *stream, ad_parents_to_offsets_job *job)
{
    lazy.parent_checks++;
    return in_order_parents_to_offsets(stream, job);
}

ad_backend *lazy_backend_open(void)
{
    ad_backend *backend;
    ad_error err;
    if (ad_cpu_open(&(ad_backend_options){.threads = 1}, &backend, &err) != AD_OK)
        abort();
    sem_init(&lazy.entered, 0, 0);
    sem_init(&lazy.released, 0, 0);
    sem_init(&lazy.stalled, 0, 0);

    lazy_runtime = real_runtime = *backend->runtime;
    lazy_runtime.open_stream = open_stream;
    lazy_runtime.close_stream = close_stream;
    lazy_runtime.wait = wait_for;
    lazy_runtime.allocate = allocate;
    lazy_runtime.release = release;
    lazy_runtime.copy = copy;

    real_kernels = *backend->kernels;
#define KERNEL(name) lazy_kernels.name = in_order_##name;
#include "kernels/kernels.def"
    lazy_kernels.fill = fill;
    lazy_kernels.reduce = reduce;
    lazy_kernels.scatter = scatter;
    lazy_kernels.check_offsets = check_offsets;
    lazy_kernels.parents_to_offsets = parents_to_offsets;

    backend->runtime = &lazy_runtime;
    backend->kernels = &lazy_kernels;
    backend->host_memory = false;
    return backend;
}
