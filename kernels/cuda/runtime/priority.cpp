// A stream's priority, which follows from how much work it has queued since its last wait.
#include "kernels/cuda/runtime/priority.h"

#include "kernels/cuda/runtime/stream.cuh"

namespace arrayd
{
namespace
{

// About as many blocks as the GPU holds at once, so they end within microseconds of each other.
constexpr int URGENT_WORK_OF_A_MULTIPROCESSOR = 8;

// It applies to later launches only, and keeps their order. A failure costs nothing but time.
void set_priority(Stream &stream, int priority)
{
    cudaStreamAttrValue value{};
    value.priority = priority;
    if (cudaStreamSetAttribute(stream.handle, cudaStreamAttributePriority, &value) != cudaSuccess)
        cudaGetLastError();
}

} // namespace

void Stream::renew_priority()
{
    if (!is_urgent) {
        int least = 0, greatest = 0;
        cudaDeviceGetStreamPriorityRange(&least, &greatest);
        set_priority(*this, greatest);
    }
    is_urgent = true;
    urgent_work_left = device().multiprocessors * URGENT_WORK_OF_A_MULTIPROCESSOR;
}

void Stream::lower_priority()
{
    is_urgent = false;
    set_priority(*this, 0);
}

} // namespace arrayd

bool ad_cuda_has_priority(ad_stream *stream)
{
    int priority = 0;
    cudaStreamGetPriority(arrayd::Stream::of(stream).handle, &priority);
    return priority < 0;
}
