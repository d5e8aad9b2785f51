// What is tuned for each architecture. None of it changes a result. Only sm_90's row has been
// measured; the others follow from how much shared memory a multiprocessor has.
#pragma once

#include "kernels/cuda/device/block.cuh"

namespace arrayd
{

// Data-centre GPUs hold more threads on a multiprocessor than most kernels have registers for.
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000 || __CUDA_ARCH__ == 1030
constexpr int MOST_THREADS = 2048;
#else
constexpr int MOST_THREADS = RESIDENT_THREADS;
#endif

struct Tuning {
    int capability; // from this one on
    // In a block that reduces a tile of stored lists. Fewer threads take fewer instructions, but
    // need room for twice as many tiles.
    int list_threads;
    // Such a tile prefetches if it has this many lists. With room for twice as many tiles, those of
    // long lists keep memory busy without.
    int prefetching_lists;
    // Kernels prefetch this part of the L2 cache ahead. What is further is evicted before its use.
    int prefetch_divisor;
};

constexpr Tuning TUNINGS[] = {
    {75, 256, 0, 12},   // Turing
    {80, 128, 512, 12}, // A100
    {86, 256, 0, 12},   // other Ampere, and Ada
    {90, 128, 512, 12}, // Hopper, and data-centre Blackwell
    {120, 256, 0, 12},  // other Blackwell
};

inline Tuning tuning_for(int capability)
{
    Tuning nearest = TUNINGS[0];
    for (const Tuning &row : TUNINGS) {
        if (row.capability <= capability)
            nearest = row;
    }
    return nearest;
}

} // namespace arrayd
