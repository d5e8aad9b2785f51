// Copies a block's input to shared memory, in the best way that the architecture has. All of it is
// then in flight at once, and from sm_80 on it takes no registers.
#pragma once

#include "kernels/cuda/device/block.cuh"
#include "kernels/jobs.h"

namespace arrayd
{

// A thread works on this many consecutive packs of what was staged. An odd number keeps the lanes
// of a warp out of each other's banks.
constexpr int CHUNK_PACKS = 7;

// It lies in shared memory. The whole block calls begin(), copy() any number of times, and end().
// A copy's addresses and size are multiples of AD_ALIGNMENT.
struct Staging {
    __device__ static unsigned address(const void *shared)
    {
        return __cvta_generic_to_shared(shared);
    }

#if __CUDA_ARCH__ >= 900
    uint64_t barrier;

    __device__ void begin()
    {
        if (threadIdx.x == 0) {
            asm volatile("mbarrier.init.shared.b64 [%0], 1;"
                         "fence.proxy.async.shared::cta;" ::"r"(address(&barrier))
                         : "memory");
        }
    }

    __device__ void copy(void *to, const void *from, int bytes)
    {
        if (threadIdx.x == 0 && bytes > 0) {
            asm volatile("mbarrier.expect_tx.shared.b64 [%0], %1;"
                         "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                         " [%2], [%3], %1, [%0];" ::"r"(address(&barrier)),
                         "r"(bytes), "r"(address(to)), "l"(from)
                         : "memory");
        }
    }

    // One thread polls, and the others sleep at the block's barrier.
    __device__ void end()
    {
        if (threadIdx.x == 0) {
            asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(address(&barrier)) : "memory");
            for (unsigned done = false; !done;) {
                asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0;"
                             "selp.u32 %0, 1, 0, p; }"
                             : "=r"(done)
                             : "r"(address(&barrier))
                             : "memory");
            }
        }
        __syncthreads();
    }
#elif __CUDA_ARCH__ >= 800
    __device__ void begin() {}

    __device__ void copy(void *to, const void *from, int bytes)
    {
#pragma unroll 1
        for (int at = threadIdx.x * AD_ALIGNMENT; at < bytes; at += blockDim.x * AD_ALIGNMENT) {
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address(to) + at),
                         "l"(static_cast<const char *>(from) + at)
                         : "memory");
        }
    }

    __device__ void end()
    {
        asm volatile("cp.async.wait_all;" ::: "memory");
        __syncthreads();
    }
#else
    __device__ void begin() {}

    __device__ void copy(void *to, const void *from, int bytes)
    {
        constexpr int BATCH = 4;
        int packs = bytes / AD_ALIGNMENT, threads = blockDim.x;
#pragma unroll 1
        for (int first = threadIdx.x; first < packs; first += BATCH * threads) {
            uint4 loaded[BATCH];
#pragma unroll
            for (int b = 0; b < BATCH; b++) {
                loaded[b] =
                    __ldg(static_cast<const uint4 *>(from) + min(first + b * threads, packs - 1));
            }
#pragma unroll
            for (int b = 0; b < BATCH; b++) {
                if (first + b * threads < packs)
                    static_cast<uint4 *>(to)[first + b * threads] = loaded[b];
            }
        }
    }

    __device__ void end()
    {
        __syncthreads();
    }
#endif
};

// The bytes of these items, with the padding that an array has after its last.
template <class T>
__device__ int padded_bytes(int items)
{
    return (items * int{sizeof(T)} + AD_ALIGNMENT - 1) & -AD_ALIGNMENT;
}

// Blocks that work in phases leave memory idle in between, and fetching a later block's input into
// the L2 cache keeps it busy. One warp does that, which spares the others the instructions.
__device__ inline bool is_prefetching_warp()
{
    return threadIdx.x / WARP == 1;
}

// For that warp.
template <class T>
__device__ void prefetch(const T *items, int count)
{
    constexpr int LINE = 128 / sizeof(T);
#pragma unroll 1
    for (int at = threadIdx.x % WARP * LINE; at < count; at += WARP * LINE)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(items + at));
}

} // namespace arrayd
