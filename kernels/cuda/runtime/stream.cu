#include "kernels/cuda/runtime/launch.cuh"

#include <cudaTypedefs.h>

#include <chrono>
#include <initializer_list>

namespace arrayd
{
namespace
{

using Clock = std::chrono::steady_clock;

// A wait this long frees the worker's place for other connections.
constexpr std::chrono::microseconds STALL_TIME(100);

constexpr int RECORDED_SLICE_SHARE = 64;

struct Mailbox {
    int64_t results[Stream::RESULT_WORDS];
    int error_raised, deferred_error_raised;
    alignas(64) uint32_t is_done;
    alignas(64) char staging[Stream::STAGING_BYTES];
};

ad_status clear(Stream &stream, const ErrorFlag &flag)
{
    *flag.raised = 0;
    return stream.set_bytes(flag.lowest, 0xff, sizeof *flag.lowest);
}

__global__ void signal_done(uint32_t *is_done)
{
    set_flag_for_host(is_done);
}

// The quickest way to learn that work has ended is to have the stream write a word of host memory,
// and quickest of all from within the last launch.
bool ask_for_signal(Stream &stream)
{
    HeldJobs &held = stream.held;
    *stream.is_done = 0;
    if (!stream.recording.is_empty()) {
        stream.recording.add({reinterpret_cast<const void *>(signal_done),
                              1,
                              1,
                              0,
                              1,
                              {&stream.is_done},
                              {sizeof stream.is_done}});
        stream.queue();
        return held.failure == cudaSuccess;
    }
    if (held.send && held.count == 1) {
        cudaError_t code = std::exchange(held.send, nullptr)(stream, true);
        if (code != cudaSuccess)
            held.failure = code;
        return code == cudaSuccess;
    }
    auto write_word = reinterpret_cast<PFN_cuStreamWriteValue32_v11070>(stream.device().write_word);
    auto word = reinterpret_cast<CUdeviceptr>(stream.is_done);
    return write_word(stream.queue(), word, 1, 0) == CUDA_SUCCESS;
}

// After a failure the signal never comes, so the driver is asked now and then too.
cudaError_t spin(Stream &stream, Clock::duration longest)
{
    if (!ask_for_signal(stream))
        return cudaErrorNotReady;
    Clock::time_point began = Clock::now(), asked = began;
    while (!__atomic_load_n(stream.is_done, __ATOMIC_ACQUIRE)) {
        Clock::time_point now = Clock::now();
        if (now - asked < STALL_TIME)
            continue;
        ad_stream_stalling(&stream);
        cudaError_t code = cudaStreamQuery(stream.handle);
        if (code != cudaErrorNotReady || now - began > longest)
            return code;
        asked = now;
    }
    return cudaSuccess;
}

} // namespace

ad_status check_cuda(cudaError_t code, ad_error *err)
{
    if (code == cudaSuccess)
        return AD_OK;
    cudaGetLastError(); // or CUB would report it again
    return ad_fail(err, code == cudaErrorMemoryAllocation ? AD_OUT_OF_MEMORY : AD_UNAVAILABLE,
                   "CUDA failed with %s: %s", cudaGetErrorName(code), cudaGetErrorString(code));
}

ad_status Stream::check(cudaError_t code)
{
    return check_cuda(code, &error);
}

ad_status Stream::create()
{
    Mailbox *mailbox;
    AD_TRY(check(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking)));
    for (cudaEvent_t *event : {&sleeper, &slice_ends[0], &slice_ends[1]}) {
        AD_TRY(
            check(cudaEventCreateWithFlags(event, cudaEventBlockingSync | cudaEventDisableTiming)));
    }
    AD_TRY(check(cudaHostAlloc(&mailbox, sizeof *mailbox, cudaHostAllocMapped)));
    results = mailbox->results;
    error_flag.raised = &mailbox->error_raised;
    deferred_error.raised = &mailbox->deferred_error_raised;
    staging = mailbox->staging;
    is_done = &mailbox->is_done;
    AD_TRY(check(cudaMallocFromPoolAsync(&error_flag.lowest, 2 * sizeof *error_flag.lowest,
                                         device().pool.handle, handle)));
    deferred_error.lowest = error_flag.lowest + 1;
    renew_urgent_work();
    AD_TRY(clear(*this, deferred_error));
    return clear(*this, error_flag);
}

void Stream::destroy()
{
    queue();
    empty_cache();
    if (error_flag.lowest)
        cudaFreeAsync(error_flag.lowest, handle);
    if (handle) {
        cudaStreamSynchronize(handle);
        cudaStreamDestroy(handle);
    }
    for (cudaEvent_t event : {sleeper, slice_ends[0], slice_ends[1]}) {
        if (event)
            cudaEventDestroy(event);
    }
    cudaFreeHost(results);
}

// The last slice is still running when this returns, so the GPU never waits for the host.
ad_status Stream::start_slice(int64_t work)
{
    ad_stream_stalling(this);
    std::swap(slice_ends[0], slice_ends[1]);
    AD_TRY(check(cudaEventRecord(slice_ends[1], queue())));
    AD_TRY(check(cudaEventSynchronize(slice_ends[0])));
    slice_filled = work;
    return ad_stream_check_cancelled(this);
}

ad_status Stream::wait()
{
    slice_filled = 0;
    staged_bytes = 0;
    cudaError_t code =
        spin(*this, std::chrono::nanoseconds(device().spins ? AD_LONGEST_SPIN_NS : 0));
    if (code == cudaErrorNotReady) {
        code = cudaEventRecord(sleeper, handle);
        if (code == cudaSuccess)
            code = cudaEventSynchronize(sleeper);
    }
    renew_urgent_work();
    // Jobs that were accepted and never ran have left wrong results, so their failure stays.
    return check(code != cudaSuccess ? code : held.failure);
}

ad_status Stream::take_deferred_error(bool *raised)
{
    *raised = *deferred_error.raised;
    return *raised ? clear(*this, deferred_error) : AD_OK;
}

void Stream::send_held()
{
    cudaError_t code = held.send ? std::exchange(held.send, nullptr)(*this, false)
                                 : recording.send(handle, device().unloads);
    if (code != cudaSuccess)
        held.failure = code;
    for (void *data : frees)
        cudaFreeAsync(data, handle);
    frees.clear();
    freed_bytes = 0;
}

// Beside a longer kernel a launch costs nothing, and holding it back would leave the GPU idle.
ad_status Stream::enqueue(Launch &launch, int64_t work)
{
    if (!is_recording || work > slice_work() / RECORDED_SLICE_SHARE)
        return check(launch.send(queue()));
    if (held.send || recording.is_full())
        send_held();
    recording.add(launch);
    return AD_OK;
}

ad_status Stream::wait_for_errors(int64_t *first_bad)
{
    *first_bad = AD_NONE_BAD;
    AD_TRY(wait());
    if (!*error_flag.raised)
        return AD_OK;
    AD_TRY(copy_bytes(*this, results, error_flag.lowest, sizeof *results));
    AD_TRY(clear(*this, error_flag));
    AD_TRY(wait());
    *first_bad = results[0];
    return AD_OK;
}

} // namespace arrayd
