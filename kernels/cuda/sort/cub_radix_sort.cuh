// Includes CUB's radix sort, such that it leaves room on the GPU for small requests.
//
// Its first kernel has as many blocks as fit, and each runs for a whole pass over the keys. A
// kernel of high priority starts only when a block ends, and so would wait for 0.3 ms in a sort of
// 1 GiB. CUB has no setting for that grid, so it is told that a quarter fewer blocks fit.
#pragma once

#include <cuda_runtime.h>

namespace arrayd
{

template <class Kernel>
__host__ __device__ cudaError_t occupancy_with_room(int *blocks, Kernel kernel, int threads,
                                                    size_t shared_bytes)
{
    cudaError_t code =
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, shared_bytes);
    *blocks -= *blocks / 4;
    return code;
}

} // namespace arrayd

#define cudaOccupancyMaxActiveBlocksPerMultiprocessor ::arrayd::occupancy_with_room
#include <cub/device/device_radix_sort.cuh>
#undef cudaOccupancyMaxActiveBlocksPerMultiprocessor
