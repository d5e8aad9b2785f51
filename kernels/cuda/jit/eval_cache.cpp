#include "kernels/cuda/jit/eval_cache.cuh"

#include "kernels/cuda/jit/eval_compiler.h"
#include "kernels/cuda/jit/nvrtc_library.h"
#include "kernels/expr/codegen/kernel_cache.h"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <new>

namespace arrayd
{

struct EvalCache {
    Device &device;
    bool waits;
    void (*warn)(const char *);
    char *folder;
    ad_kernel_cache *loaded;
    ad_stop closing;
};

namespace
{

constexpr int MAX_LOADED_KERNELS = 1024;
constexpr int64_t MAX_DISK_BYTES = 256 << 20;
constexpr int BACKGROUND_NICENESS = 10;

// It has no function if it failed in the background, so that it is not tried for every request.
struct Kernel {
    Device &device;
    cudaLibrary_t library;
    cudaKernel_t function;
};

void unload(void *value)
{
    auto *kernel = static_cast<Kernel *>(value);
    if (kernel->function) {
        // Nobody can launch it any more, but a launch may still be queued on any stream.
        ++kernel->device.unloads;
        cudaDeviceSynchronize();
        cudaLibraryUnload(kernel->library);
    }
    delete kernel;
}

cudaError_t load(const void *image, Kernel *kernel)
{
    cudaError_t code =
        cudaLibraryLoadData(&kernel->library, image, nullptr, nullptr, 0, nullptr, nullptr, 0);
    if (code != cudaSuccess)
        return code;
    cudaKernel_t function;
    code = cudaLibraryEnumerateKernels(&function, 1, kernel->library);
    // Where the driver loads lazily, this spares the first request that.
    cudaFuncAttributes attributes;
    if (code == cudaSuccess)
        code = cudaFuncGetAttributes(&attributes, static_cast<const void *>(function));
    if (code == cudaSuccess)
        kernel->function = function;
    else
        cudaLibraryUnload(kernel->library);
    return code;
}

struct Compile {
    const EvalCache &cache;
    const ad_kernel_plan *plan;
    ad_error *err;
    ad_blob image{};
    ad_status status = AD_OK;

    void run()
    {
        const ad_disk_cache disk{cache.folder, MAX_DISK_BYTES};
        ad_architecture architecture{cache.device.capability, cache.device.runs_ptx};
        status = ad_compile_kernel(plan, architecture, &disk, &cache.closing, &image, err);
    }

    // Only the compile gives way to requests. Loading takes locks that they need, and a thread
    // cannot raise its priority again, so this takes a thread of its own.
    void run_at_low_priority()
    {
        auto body = [](void *compile) -> void * {
            setpriority(PRIO_PROCESS, gettid(),
                        getpriority(PRIO_PROCESS, gettid()) + BACKGROUND_NICENESS);
            static_cast<Compile *>(compile)->run();
            return nullptr;
        };
        pthread_t thread;
        if (pthread_create(&thread, nullptr, body, this) == 0)
            pthread_join(thread, nullptr);
        else
            run();
    }
};

ad_status compile_and_load(const EvalCache &cache, const ad_kernel_plan *plan, Kernel *kernel,
                           ad_error *err)
{
    AD_TRY(check_cuda(cudaSetDevice(cache.device.ordinal), err));
    Compile compile{cache, plan, err};
    cache.waits ? compile.run() : compile.run_at_low_priority();
    AD_TRY(compile.status);
    ad_status status = check_cuda(load(compile.image.data, kernel), err);
    std::free(compile.image.data);
    return status;
}

void warn_of_interpreting(void (*warn)(const char *), const char *what, const ad_error &cause)
{
    ad_error warning;
    ad_error_set(&warning, cause.code, "%s will be interpreted, which is slower: %s", what,
                 cause.text);
    if (warn)
        warn(warning.text);
}

ad_status make(void *context, const void *key, void **value, ad_error *err)
{
    const auto &cache = *static_cast<const EvalCache *>(context);
    auto *kernel = new (std::nothrow) Kernel{cache.device, nullptr, nullptr};
    if (!kernel)
        return ad_fail_host_memory(err, sizeof *kernel);
    ad_status status =
        compile_and_load(cache, static_cast<const ad_kernel_plan *>(key), kernel, err);
    if (status != AD_OK &&
        (cache.waits || __atomic_load_n(&cache.closing.is_set, __ATOMIC_RELAXED))) {
        delete kernel;
        return status;
    }
    if (status != AD_OK)
        warn_of_interpreting(cache.warn, "an expression", *err);
    *value = kernel;
    return AD_OK;
}

} // namespace

ad_status open_eval_cache(Device &device, const ad_backend_options &options, ad_error *err)
{
    if (options.jit == AD_JIT_OFF)
        return AD_OK;
    bool waits = options.jit == AD_JIT_WAIT;
    if (ad_nvrtc_load(err) != AD_OK) {
        if (waits)
            return err->code;
        warn_of_interpreting(options.warn, "expressions", *err);
        return AD_OK;
    }

    auto *cache = new (std::nothrow) EvalCache{device, waits, options.warn, nullptr, nullptr, {}};
    device.eval_cache = cache;
    if (cache) {
        cache->loaded = ad_kernel_cache_open(MAX_LOADED_KERNELS, {cache, make, unload});
        cache->folder = options.cache_dir ? strdup(options.cache_dir) : nullptr;
    }
    if (cache && cache->loaded && (cache->folder || !options.cache_dir))
        return AD_OK;
    return ad_fail(err, AD_OUT_OF_MEMORY, "the host has no memory for compiled expressions");
}

void close_eval_cache(EvalCache *cache)
{
    __atomic_store_n(&cache->closing.is_set, true, __ATOMIC_RELAXED);
    ad_kernel_cache_close(cache->loaded);
    std::free(cache->folder);
    delete cache;
}

CompiledKernel::~CompiledKernel()
{
    if (held)
        ad_cached_kernel_release(held);
}

ad_status CompiledKernel::find(Stream &stream, const ad_kernel_plan &plan)
{
    const EvalCache *cache = stream.device().eval_cache;
    if (!cache)
        return AD_OK;
    size_t size = ad_kernel_plan_size(&plan);
    ad_cached_kernel *found;
    if (cache->waits)
        AD_TRY(ad_kernel_cache_hold(cache->loaded, &plan, size, &stream, &found));
    else
        found = ad_kernel_cache_try_hold(cache->loaded, &plan, size);
    held = found;
    if (held)
        function = static_cast<Kernel *>(ad_cached_kernel_value(held))->function;
    return AD_OK;
}

ad_status CompiledKernel::enqueue(Stream &stream, Launch &launch, int64_t work) const
{
    ad_cached_kernel_retain(held);
    launch.function = function;
    launch.held = held;
    return stream.enqueue(launch, work);
}

int64_t eval_work(const Device &device, const ad_eval_job &job, int64_t items)
{
    constexpr int THREAD_COST = 64; // of one unit
    int64_t cost = job.cost;
    for (int s = 0; s < job.step_count; s++) {
        const ad_step &step = job.steps[s];
        if (step.action == AD_DO_GATHER)
            cost += THREAD_COST / 2;
        else if (step.dtype == AD_FLOAT64 && step.action < AD_OPERATOR_COUNT)
            cost += ad_actions[step.action].cost * (device.float64_slowdown - 1);
    }
    return ad_max(cost * ad_ceil_div(items, AD_KERNEL_THREADS) / THREAD_COST, 1);
}

} // namespace arrayd
