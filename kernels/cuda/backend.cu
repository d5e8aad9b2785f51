// Opens the GPU, and serves its streams and memory.
#include "kernels/cuda/device/tuning.cuh"
#include "kernels/cuda/jit/eval_cache.cuh"
#include "kernels/cuda/runtime/launch.cuh"
#include "kernels/cuda/runtime/sharing.cuh"
#include "kernels/host.h"

#include <cstdio>
#include <cstdlib>
#include <new>

namespace arrayd
{
namespace
{

constexpr int DEFAULT_LIMIT_PERCENT = 90; // of the free memory

Device &device_of(ad_backend *backend)
{
    return *static_cast<Device *>(backend);
}

// The current device belongs to the thread, and any thread may call the back end.
ad_status enter(ad_backend *backend, ad_error *err)
{
    return check_cuda(cudaSetDevice(device_of(backend).ordinal), err);
}

ad_status allocate_mapped(ad_backend *backend, size_t bytes, void **data, ad_error *err)
{
    AD_TRY(enter(backend, err));
    return check_cuda(cudaHostAlloc(data, bytes, cudaHostAllocMapped), err);
}

void release_mapped(ad_backend *backend, void *data)
{
    cudaSetDevice(device_of(backend).ordinal);
    cudaFreeHost(data);
}

ad_status pin(ad_backend *backend, void *data, size_t bytes, ad_error *err)
{
    AD_TRY(enter(backend, err));
    return check_cuda(cudaHostRegister(data, bytes, cudaHostRegisterDefault), err);
}

void unpin(ad_backend *backend, void *data)
{
    cudaSetDevice(device_of(backend).ordinal);
    cudaHostUnregister(data);
}

ad_status allocate(ad_stream *stream, size_t bytes, void **data)
{
    return Stream::of(stream).allocate(bytes, data);
}

void limit_memory(ad_backend *backend, size_t bytes)
{
    device_of(backend).pool.limit = bytes;
}

void trim(ad_backend *backend)
{
    cudaSetDevice(device_of(backend).ordinal);
    device_of(backend).pool.trim_unused();
}

void release(ad_stream *stream, void *data, size_t bytes)
{
    Stream::of(stream).release(data, bytes);
}

ad_status copy(ad_stream *stream, void *to, const void *from, size_t bytes)
{
    return Stream::of(stream).copy(to, from, bytes);
}

ad_status wait(ad_stream *stream)
{
    return Stream::of(stream).wait();
}

ad_status take_deferred_error(ad_stream *stream, bool *raised)
{
    return Stream::of(stream).take_deferred_error(raised);
}

// A program's launches stay recorded after its end, in case the wait comes next and joins them.
void expect_repeats(ad_stream *stream, bool on)
{
    if (on)
        Stream::of(stream).queue();
    Stream::of(stream).is_recording = on;
}

void close_stream(ad_stream *base)
{
    Stream *stream = &Stream::of(base);
    stream->destroy();
    delete stream;
}

ad_status open_stream(ad_backend *backend, ad_stream **opened, ad_error *err)
{
    AD_TRY(enter(backend, err));
    auto *stream = new (std::nothrow) Stream{};
    if (!stream)
        return ad_fail(err, AD_OUT_OF_MEMORY, "the host has no memory for a stream");
    stream->backend = backend;
    if (stream->create() != AD_OK) {
        *err = stream->error;
        close_stream(stream);
        return err->code;
    }
    *opened = stream;
    return AD_OK;
}

void close_device(ad_backend *backend)
{
    Device *device = &device_of(backend);
    if (device->eval_cache)
        close_eval_cache(device->eval_cache);
    device->pool.destroy();
    delete device;
}

const ad_runtime RUNTIME = {
    close_device,   open_stream,     close_stream,   wait,         take_deferred_error,
    expect_repeats, allocate,        release,        limit_memory, trim,
    copy,           allocate_mapped, release_mapped, pin,          unpin,
    export_copy,    map_foreign,     unmap_foreign};

// A job that fails half-way, cancelled or for want of scratch, may have raised the error flag. The
// stream's next request, perhaps another user's, must not find it so.
template <class Job, ad_status (*RUN)(ad_stream *, Job *)>
ad_status run_job(ad_stream *stream, Job *job)
{
    ad_status status = RUN(stream, job);
    if (status == AD_OK)
        return AD_OK;
    ad_error cause = stream->error;
    int64_t ignored;
    AD_TRY(Stream::of(stream).wait_for_errors(&ignored));
    stream->error = cause;
    return status;
}

const ad_kernels KERNELS = {
#define KERNEL(name) run_job<ad_##name##_job, ad_cuda_##name>,
#include "kernels/kernels.def"
};

__global__ void probe() {}

ad_status select_device(int ordinal, ad_error *err)
{
    // A kernel that loads lazily can stall every stream in the middle of serving.
    setenv("CUDA_MODULE_LOADING", "EAGER", 0);

    int count = 0, driver = 0;
    cudaError_t code = cudaGetDeviceCount(&count);
    if (code != cudaSuccess && cudaDriverGetVersion(&driver) == cudaSuccess && driver == 0)
        return ad_fail(err, AD_UNAVAILABLE, "no NVIDIA driver is installed");
    AD_TRY(check_cuda(code, err));
    if (ordinal < 0 || ordinal >= count)
        return ad_fail(err, AD_UNAVAILABLE, "there is no GPU %d; CUDA sees %d", ordinal, count);
    return check_cuda(cudaSetDevice(ordinal), err);
}

ad_status describe(Device &device, ad_error *err)
{
    cudaDeviceProp properties;
    AD_TRY(check_cuda(cudaGetDeviceProperties(&properties, device.ordinal), err));
    snprintf(device.device, sizeof device.device, "%s", properties.name);
    device.capability = 10 * properties.major + properties.minor;
    device.multiprocessors = properties.multiProcessorCount;
    device.max_shared_bytes = static_cast<int>(properties.sharedMemPerBlockOptin);
    int ratio = 0;
    AD_TRY(check_cuda(
        cudaDeviceGetAttribute(&ratio, cudaDevAttrSingleToDoublePrecisionPerfRatio, device.ordinal),
        err));
    device.float64_slowdown = ad_max(ratio / 2, 1);

    cudaFuncAttributes attributes;
    if (cudaFuncGetAttributes(&attributes, probe) != cudaSuccess) {
        return ad_fail(err, AD_UNAVAILABLE,
                       "this build has no code for the %s; set CMAKE_CUDA_ARCHITECTURES=%d",
                       properties.name, device.capability);
    }
    device.runs_ptx = attributes.ptxVersion < attributes.binaryVersion;
    if (device.runs_ptx)
        device.capability = attributes.ptxVersion;
    device.prefetch_bytes = properties.l2CacheSize / tuning_for(device.capability).prefetch_divisor;

    AD_TRY(check_cuda(cudaGetDriverEntryPointByVersion("cuStreamWriteValue32", &device.write_word,
                                                       12000, cudaEnableLegacyStream),
                      err));

    size_t available, total;
    AD_TRY(check_cuda(cudaMemGetInfo(&available, &total), err));
    // Such a GPU shares the host's memory, and CUDA does not count the page cache as free.
    if (properties.integrated)
        available = ad_host_available_memory();
    device.default_memory_limit = available / 100 * DEFAULT_LIMIT_PERCENT;
    return AD_OK;
}

ad_status set_up(Device &device, const ad_backend_options &options, ad_error *err)
{
    device.name = "cuda";
    device.runtime = &RUNTIME;
    device.kernels = &KERNELS;
    device.ordinal = options.device;
    device.spins = options.spins;
    AD_TRY(select_device(device.ordinal, err));
    AD_TRY(describe(device, err));
    AD_TRY(prepare_sharing(device, err));
    AD_TRY(device.pool.create(device.ordinal, err));
    return open_eval_cache(device, options, err);
}

} // namespace
} // namespace arrayd

ad_status ad_cuda_open(const ad_backend_options *options, ad_backend **backend, ad_error *err)
{
    auto *device = new (std::nothrow) arrayd::Device{};
    if (!device)
        return ad_fail(err, AD_OUT_OF_MEMORY, "the host has no memory for the back end");
    ad_status status = arrayd::set_up(*device, *options, err);
    if (status == AD_OK)
        *backend = device;
    else
        arrayd::close_device(device);
    return status;
}
