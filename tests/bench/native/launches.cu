// What a kernel launch costs with no daemon in the way: the floor under a small request.
#include <chrono>

#include <cuda_runtime.h>

static __global__ void answer(int *result)
{
    *result = 1;
}

// Launches `count` kernels on a new stream, each of which writes to mapped host memory, and waits
// after every `batch` of them. Stores the seconds that each batch took; returns a CUDA status.
extern "C" __attribute__((visibility("default"))) int time_launches(int count, int batch,
                                                                    double *seconds)
{
    using clock = std::chrono::steady_clock;
    cudaStream_t stream = nullptr;
    int *result = nullptr;
    cudaError_t status = cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    if (status != cudaSuccess)
        return status;
    status = cudaHostAlloc(&result, sizeof *result, cudaHostAllocMapped);
    for (int done = 0; status == cudaSuccess && done < count / batch; done++) {
        const clock::time_point start = clock::now();
        for (int i = 0; i < batch; i++)
            answer<<<1, 1, 0, stream>>>(result);
        status = cudaStreamSynchronize(stream);
        seconds[done] = std::chrono::duration<double>(clock::now() - start).count();
    }
    cudaFreeHost(result);
    cudaStreamDestroy(stream);
    return status != cudaSuccess ? status : cudaGetLastError();
}
