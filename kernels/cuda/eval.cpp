// Runs an expression as one kernel, which is compiled the first time that its structure is seen.
#include "kernels/cuda/eval_cache.cuh"
#include "kernels/cuda/eval_compiler.h"
#include "kernels/expr/kernel_cache.h"

#include <cstdlib>
#include <cstring>
#include <new>

namespace arrayd
{

struct EvalCache {
    ad_kernel_cache *loaded;
    char *folder;
    int capability;
};

namespace
{

constexpr int MAX_LOADED_KERNELS = 1024;
constexpr int64_t MAX_DISK_BYTES = 256 << 20;

struct Kernel {
    cudaLibrary_t library;
    cudaKernel_t function;
};

struct Miss {
    Stream &stream;
    const ad_kernel_plan &plan;
};

void unload(void *value)
{
    auto *kernel = static_cast<Kernel *>(value);
    // Nobody can launch it any more, but a launch may still be queued on any stream.
    cudaDeviceSynchronize();
    cudaLibraryUnload(kernel->library);
    delete kernel;
}

cudaError_t load(const void *image, Kernel *kernel)
{
    cudaError_t code =
        cudaLibraryLoadData(&kernel->library, image, nullptr, nullptr, 0, nullptr, nullptr, 0);
    if (code != cudaSuccess)
        return code;
    code = cudaLibraryGetKernel(&kernel->function, kernel->library, AD_KERNEL_NAME);
    if (code != cudaSuccess)
        cudaLibraryUnload(kernel->library);
    return code;
}

ad_status make(void *context, void **value, ad_error *err)
{
    auto &miss = *static_cast<Miss *>(context);
    const EvalCache &cache = *miss.stream.device().eval_cache;
    const ad_disk_cache disk{cache.folder, MAX_DISK_BYTES};
    ad_blob image;
    AD_TRY(ad_compile_kernel(&miss.plan, cache.capability, &disk, &image, err));

    auto *kernel = new (std::nothrow) Kernel;
    ad_status status = kernel ? miss.stream.check(load(image.data, kernel))
                              : ad_fail(err, AD_OUT_OF_MEMORY, "the host has no memory");
    std::free(image.data);
    if (status == AD_OK)
        *value = kernel;
    else
        delete kernel;
    return status;
}

void stalling(void *context)
{
    ad_stream_stalling(&static_cast<Miss *>(context)->stream);
}

ad_status launch(Stream &stream, const ad_eval_job &job)
{
    ad_kernel_plan plan;
    ad_kernel_plan_of(&job, &plan);
    int64_t blocks = ad_kernel_blocks(&plan, job.length);
    if (blocks > INT32_MAX)
        return ad_fail(&stream.error, AD_LIMIT, "expr has more items than one kernel can take");

    uint64_t words[AD_MAX_KERNEL_WORDS];
    ad_kernel_arguments(&job, &plan, stream.alarm.lowest, stream.alarm.raised, words);
    void *arguments[] = {words};

    Miss miss{stream, plan};
    const ad_kernel_maker maker{&miss, stalling, make};
    ad_cached_kernel *held;
    AD_TRY(ad_kernel_cache_hold(stream.device().eval_cache->loaded, &plan,
                                ad_kernel_plan_size(&plan), &maker, &held, &stream.error));
    const void *function = static_cast<Kernel *>(ad_cached_kernel_value(held))->function;
    cudaError_t code = cudaLaunchKernel(function, dim3(static_cast<unsigned>(blocks)),
                                        dim3(AD_KERNEL_THREADS), arguments, 0, stream.queue());
    ad_cached_kernel_release(held);
    return stream.check(code);
}

} // namespace

EvalCache *open_eval_cache(const Device &device, const char *cache_dir)
{
    auto *cache = new (std::nothrow) EvalCache{};
    if (!cache)
        return nullptr;
    cache->loaded = ad_kernel_cache_open(MAX_LOADED_KERNELS, unload);
    cache->folder = cache_dir ? strdup(cache_dir) : nullptr;
    cache->capability = device.capability;
    if (cache->loaded && (cache->folder || !cache_dir))
        return cache;
    close_eval_cache(cache);
    return nullptr;
}

void close_eval_cache(EvalCache *cache)
{
    if (!cache)
        return;
    ad_kernel_cache_close(cache->loaded);
    std::free(cache->folder);
    delete cache;
}

} // namespace arrayd

ad_status ad_cuda_eval(ad_stream *base, ad_eval_job *job)
{
    auto &stream = arrayd::Stream::of(base);
    AD_TRY(arrayd::launch(stream, *job));
    int64_t first_bad = AD_NONE_BAD;
    if (ad_eval_can_spoil(job))
        AD_TRY(stream.wait_for_alarm(&first_bad));
    job->spoiled = first_bad != AD_NONE_BAD;
    return AD_OK;
}
