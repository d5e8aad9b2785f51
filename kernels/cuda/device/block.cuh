// The size of a block, and what its threads do together.
#pragma once

namespace arrayd
{

constexpr int WARP = 32;
constexpr int BLOCK = 256;
constexpr int BLOCK_WARPS = BLOCK / WARP;

// How many threads a multiprocessor holds, for launch bounds that suit every architecture.
#if __CUDA_ARCH__ == 750
constexpr int RESIDENT_THREADS = 1024;
#else
constexpr int RESIDENT_THREADS = 1536;
#endif

// Launch bounds for `wanted` blocks on a multiprocessor, or as many as it can hold.
constexpr int resident_blocks(int wanted, int threads = BLOCK)
{
    return wanted * threads <= RESIDENT_THREADS ? wanted : RESIDENT_THREADS / threads;
}

// A kernel that is launched early (Grid::early) calls this before it touches memory.
__device__ inline void wait_for_earlier_kernels()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

} // namespace arrayd
