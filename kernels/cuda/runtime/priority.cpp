// A stream's priority, which follows from how much work it has queued since its last wait.
#include "kernels/cuda/runtime/priority.h"

#include "kernels/cuda/runtime/stream.cuh"

namespace arrayd
{
namespace
{

// About as many blocks as the GPU holds at once, so they end within microseconds of each other.
constexpr int URGENT_WORK_OF_A_MULTIPROCESSOR = 8;

} // namespace

void Stream::renew_urgent_work()
{
    urgent_work_left = device().multiprocessors * URGENT_WORK_OF_A_MULTIPROCESSOR;
}

// It applies to later launches only, and keeps their order. A failure costs nothing but time.
void Stream::set_urgent(bool urgent)
{
    is_urgent = urgent;
    cudaStreamAttrValue value{};
    if (urgent)
        cudaDeviceGetStreamPriorityRange(nullptr, &value.priority);
    if (cudaStreamSetAttribute(handle, cudaStreamAttributePriority, &value) != cudaSuccess)
        cudaGetLastError();
}

} // namespace arrayd

bool ad_cuda_has_priority(ad_stream *stream)
{
    int priority = 0;
    cudaStreamGetPriority(arrayd::Stream::of(stream).handle, &priority);
    return priority < 0;
}
