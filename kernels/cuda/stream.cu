#include "kernels/cuda/launch.cuh"

#include <chrono>

namespace arrayd
{
namespace
{

using Clock = std::chrono::steady_clock;

// A wait this long frees the worker's place for other connections.
constexpr std::chrono::microseconds STALL_TIME(100);

struct Mailbox {
    int64_t results[Stream::RESULT_WORDS];
    int alarm_raised;
};

ad_status clear_alarm(Stream &stream)
{
    *stream.alarm.raised = 0;
    return set_bytes(stream, stream.alarm.lowest, 0xff, sizeof *stream.alarm.lowest);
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
    AD_TRY(
        check(cudaEventCreateWithFlags(&sleeper, cudaEventBlockingSync | cudaEventDisableTiming)));
    AD_TRY(check(cudaHostAlloc(&mailbox, sizeof *mailbox, cudaHostAllocMapped)));
    results = mailbox->results;
    alarm.raised = &mailbox->alarm_raised;
    AD_TRY(
        check(cudaMallocFromPoolAsync(&alarm.lowest, sizeof *alarm.lowest, device().pool, handle)));
    return clear_alarm(*this);
}

void Stream::destroy()
{
    if (alarm.lowest)
        cudaFreeAsync(alarm.lowest, handle);
    if (handle) {
        cudaStreamSynchronize(handle);
        cudaStreamDestroy(handle);
    }
    if (sleeper)
        cudaEventDestroy(sleeper);
    cudaFreeHost(results);
}

ad_status Stream::wait()
{
    Clock::time_point began = Clock::now();
    Clock::duration spin_time =
        device().spins ? std::chrono::nanoseconds(AD_LONGEST_SPIN_NS) : STALL_TIME;
    bool stalled = false;
    for (Clock::duration waited{}; waited < spin_time; waited = Clock::now() - began) {
        cudaError_t code = cudaStreamQuery(handle);
        if (code != cudaErrorNotReady)
            return check(code);
        if (waited > STALL_TIME && !std::exchange(stalled, true))
            ad_stream_stalling(this);
    }
    ad_stream_stalling(this);
    AD_TRY(check(cudaEventRecord(sleeper, handle)));
    return check(cudaEventSynchronize(sleeper));
}

ad_status Stream::wait_for_alarm(int64_t *first_bad)
{
    *first_bad = AD_NONE_BAD;
    AD_TRY(wait());
    if (!*alarm.raised)
        return AD_OK;
    AD_TRY(copy_bytes(*this, results, alarm.lowest, sizeof *results));
    AD_TRY(clear_alarm(*this));
    AD_TRY(wait());
    *first_bad = results[0];
    return AD_OK;
}

} // namespace arrayd
