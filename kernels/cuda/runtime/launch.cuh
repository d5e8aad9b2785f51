// Launching kernels, and the two loops that most small ones are.
#pragma once

#include "kernels/cuda/device/block.cuh"
#include "kernels/cuda/runtime/stream.cuh"

#include <type_traits>

namespace arrayd
{

// A kernel has to ask for more.
constexpr size_t DEFAULT_SHARED_BYTES = 48 << 10;

struct Grid {
    int64_t blocks;
    int threads = BLOCK;
    size_t shared_bytes = 0;
    int64_t block_work = 1; // in the units of Stream::pace
    bool is_early = false;

    Grid weighing(int64_t work) const { return {blocks, threads, shared_bytes, work, is_early}; }

    // The kernel may start while the one before it ends, which saves 1 or 2 µs. It must call
    // wait_for_earlier_kernels().
    Grid early() const { return {blocks, threads, shared_bytes, block_work, true}; }
};

// For a block of a few thousand reads or writes that may each miss every cache.
constexpr int SCATTERED_WORK = 4;

// The first parameter of a kernel that can take much longer than one pass over its arrays. Its grid
// is launched in slices, so it must not read blockIdx or gridDim.
struct Slice {
    unsigned first_block;

    __device__ int64_t block() const { return first_block + blockIdx.x; }
};

// The host sees it only after all that this thread and earlier kernels wrote.
__device__ inline void set_flag_for_host(uint32_t *flag)
{
    asm volatile("st.release.sys.u32 [%0], 1;" ::"l"(flag) : "memory");
}

// Stops the deduction of a parameter's type, so that an argument is converted to it.
template <class T>
using Exactly = typename std::enable_if<true, T>::type;

// A graph compares arguments as bytes, so stray padding would have it update the node on each run.
// Large ones are left alone, because GCC 12 clears the wrong bytes of arrays over 64 bytes long.
template <class T>
void *without_padding(T &argument)
{
#if !defined(__CUDA_ARCH__) && __has_builtin(__builtin_clear_padding)
    if constexpr (std::is_trivially_copyable_v<T> && sizeof(T) <= 64)
        __builtin_clear_padding(&argument);
#endif
    return &argument;
}

template <class... Parameters>
ad_status queue_kernel(Stream &stream, void (*kernel)(Parameters...), const Grid &grid,
                       int64_t blocks, Exactly<Parameters>... arguments)
{
    static_assert(sizeof...(Parameters) <= MAX_PARAMETERS);
    if (grid.blocks > INT32_MAX)
        return ad_fail(&stream.error, AD_LIMIT, "the array is too large for one kernel launch");
    if (grid.shared_bytes > DEFAULT_SHARED_BYTES) {
        AD_TRY(
            stream.check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                              stream.device().max_shared_bytes)));
    }
    Launch launch{reinterpret_cast<const void *>(kernel),
                  unsigned(blocks),
                  unsigned(grid.threads),
                  unsigned(grid.shared_bytes),
                  sizeof...(Parameters),
                  {without_padding(arguments)...},
                  {sizeof(Parameters)...}};
    launch.is_early = grid.is_early && stream.device().capability >= 90;
    return stream.enqueue(launch, blocks * grid.block_work);
}

// The grid runs whole, as it must if its blocks wait for each other.
template <class... Parameters, class... Arguments>
ad_status launch(Stream &stream, void (*kernel)(Parameters...), Grid grid, Arguments... arguments)
{
    if (grid.blocks == 0)
        return AD_OK;
    AD_TRY(stream.pace(grid.blocks * grid.block_work));
    return queue_kernel(stream, kernel, grid, grid.blocks, arguments...);
}

template <class... Parameters, class... Arguments>
ad_status launch_in_slices(Stream &stream, void (*kernel)(Slice, Parameters...), Grid grid,
                           Arguments... arguments)
{
    return stream.in_slices(grid.blocks, grid.block_work, [&](int64_t first, int64_t blocks) {
        return queue_kernel(stream, kernel, grid, blocks, Slice{unsigned(first)}, arguments...);
    });
}

inline ad_status set_bytes(Stream &stream, void *data, int byte, size_t bytes)
{
    return stream.set_bytes(data, byte, bytes);
}

inline ad_status copy_bytes(Stream &stream, void *to, const void *from, size_t bytes)
{
    return stream.copy(to, from, bytes);
}

template <class Body>
__global__ void __launch_bounds__(BLOCK) for_each_kernel(Slice slice, int64_t count, Body body)
{
    int64_t i = slice.block() * BLOCK + threadIdx.x;
    if (i < count)
        body(i);
}

// Runs body(i) for i in 0..count-1.
template <class Body>
ad_status for_each(Stream &stream, int64_t count, Body body)
{
    return launch_in_slices(stream, for_each_kernel<Body>, {ad_ceil_div(count, BLOCK)}, count,
                            body);
}

template <int BATCH, class Load, class Use>
__global__ void __launch_bounds__(BLOCK)
    load_then_use_kernel(Slice slice, int64_t count, Load load, Use use)
{
    int64_t first = slice.block() * (BLOCK * BATCH) + threadIdx.x;
    if ((slice.block() + 1) * (BLOCK * BATCH) > count) {
#pragma unroll 1
        for (int64_t i = first; i < count; i += BLOCK)
            use(i, load(i));
        return;
    }
    // With no branch between them, all the loads are in flight at once.
    decltype(load(first)) loaded[BATCH];
#pragma unroll
    for (int k = 0; k < BATCH; k++)
        loaded[k] = load(first + k * BLOCK);
#pragma unroll
    for (int k = 0; k < BATCH; k++)
        use(first + k * BLOCK, loaded[k]);
}

// Runs use(i, load(i)) for i in 0..count-1. Memory is only kept busy by some 32 bytes of loads
// for each thread, so choose BATCH to make that up.
template <int BATCH, class Load, class Use>
ad_status load_then_use(Stream &stream, int64_t count, Load load, Use use)
{
    Grid grid{ad_ceil_div(count, BLOCK * BATCH)};
    return launch_in_slices(stream, load_then_use_kernel<BATCH, Load, Use>, grid.weighing(BATCH),
                            count, load, use);
}

} // namespace arrayd
