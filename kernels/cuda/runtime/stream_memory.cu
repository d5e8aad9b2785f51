// A stream's allocations, copies and fills. While it records, small copies and fills are kernels,
// so that they join the graph.
#include "kernels/cuda/runtime/launch.cuh"

#include <cstring>

namespace arrayd
{
namespace
{

// Of a copy, in a unit of Stream::pace. It may be crossing PCIe.
constexpr int64_t COPY_WORK_BYTES = 2048;
constexpr int64_t FILL_WORK_BYTES = 16 << 10;

constexpr size_t LARGEST_KERNEL_COPY = 1 << 20;
constexpr size_t MOST_UNFREED_BYTES = 32 << 20;

size_t padded(size_t bytes)
{
    return ad_ceil_div(bytes, AD_ALIGNMENT) * AD_ALIGNMENT;
}

template <class Unit>
ad_status copy_units(Stream &stream, void *to, const void *from, size_t bytes)
{
    return for_each(stream, bytes / sizeof(Unit), [to, from] __device__(int64_t i) {
        static_cast<Unit *>(to)[i] = static_cast<const Unit *>(from)[i];
    });
}

ad_status copy_by_kernel(Stream &stream, void *to, const void *from, size_t bytes)
{
    size_t bits = reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from) | bytes;
    return bits % 16 == 0  ? copy_units<uint4>(stream, to, from, bytes)
           : bits % 4 == 0 ? copy_units<uint32_t>(stream, to, from, bytes)
                           : copy_units<uint8_t>(stream, to, from, bytes);
}

ad_status fill_by_kernel(Stream &stream, void *data, int byte, size_t bytes)
{
    return for_each(stream, bytes,
                    [data, byte] __device__(int64_t i) { static_cast<uint8_t *>(data)[i] = byte; });
}

// Null for ordinary host memory.
void *device_address(const void *data)
{
    cudaPointerAttributes attributes{};
    cudaPointerGetAttributes(&attributes, data);
    return attributes.devicePointer;
}

const void *stage(Stream &stream, const void *from, size_t bytes)
{
    if (bytes > Stream::STAGING_BYTES - stream.staged_bytes)
        return nullptr;
    char *staged = stream.staging + stream.staged_bytes;
    stream.staged_bytes += padded(bytes);
    return std::memcpy(staged, from, bytes);
}

void return_to_pool(Stream &stream, void *data, size_t bytes)
{
    if (stream.recording.is_empty()) {
        cudaFreeAsync(data, stream.queue()); // a failure is sticky, so wait reports it
        return;
    }
    stream.frees.push_back(data);
    stream.freed_bytes += bytes;
}

} // namespace

// It may come before launches that are recorded, because they cannot be using what it returns.
ad_status Stream::allocate(size_t bytes, void **data)
{
    bytes = padded(bytes);
    if ((*data = cache.take(bytes)))
        return AD_OK;
    bool overtakes = is_recording && freed_bytes + bytes <= MOST_UNFREED_BYTES;
    ad_status status = device().pool.allocate(this, overtakes ? handle : queue(), bytes, data);
    if (status != AD_OUT_OF_MEMORY)
        return status;
    empty_cache();
    return device().pool.allocate(this, queue(), bytes, data);
}

void Stream::release(void *data, size_t bytes)
{
    bytes = padded(bytes);
    if (bytes > BlockCache::LARGEST_BLOCK)
        return return_to_pool(*this, data, bytes);
    if (held.send)
        send_held(); // jobs that are launched together must not share a block
    if (!cache.has_room_for(bytes))
        empty_cache();
    cache.add(data, bytes);
}

void Stream::empty_cache()
{
    cache.clear([this](void *data, size_t bytes) { return_to_pool(*this, data, bytes); });
}

ad_status Stream::copy(void *to, const void *from, size_t bytes)
{
    void *target =
        is_recording && bytes > 0 && bytes <= LARGEST_KERNEL_COPY ? device_address(to) : nullptr;
    const void *source = target ? device_address(from) : nullptr;
    if (target && !source)
        source = stage(*this, from, bytes);
    if (source)
        return copy_by_kernel(*this, target, source, bytes);

    return in_slices(ad_ceil_div(bytes, COPY_WORK_BYTES), 1, [&](int64_t first, int64_t count) {
        int64_t at = first * COPY_WORK_BYTES;
        return check(cudaMemcpyAsync(
            static_cast<char *>(to) + at, static_cast<const char *>(from) + at,
            ad_min(count * COPY_WORK_BYTES, bytes - at), cudaMemcpyDefault, queue()));
    });
}

ad_status Stream::set_bytes(void *data, int byte, size_t bytes)
{
    if (is_recording && bytes <= LARGEST_KERNEL_COPY)
        return fill_by_kernel(*this, data, byte, bytes);
    count_work(bytes / FILL_WORK_BYTES);
    return check(cudaMemsetAsync(data, byte, bytes, queue()));
}

} // namespace arrayd
