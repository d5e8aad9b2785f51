// The CUDA side of a stream: launches, scratch, errors, and the words that kernels report in.
#pragma once

#include "kernels/stream.h"

#include <cuda_runtime.h>

#include <utility>

AD_BEGIN_C
#define KERNEL(name) ad_status ad_cuda_##name(ad_stream *, ad_##name##_job *);
#include "kernels/kernels.def"
AD_END_C

namespace arrayd
{

struct EvalCache;

struct Device : ad_backend {
    int ordinal;
    int capability; // 90 for sm_90
    int multiprocessors;
    int max_shared_bytes; // for a block that opts in
    int prefetch_bytes;   // how far ahead of its reads a kernel fetches into the L2 cache
    bool spins;
    void *write_word; // the driver's cuStreamWriteValue32
    cudaMemPool_t pool;
    EvalCache *eval_cache;
};

// Where kernels report bad input. While all is well, nothing is written, copied or cleared.
struct Alarm {
    unsigned long long *lowest; // device memory
    int *raised;                // mapped host memory

#ifdef __CUDACC__
    __device__ void raise(int64_t position) const
    {
        // The read spares the atomic unit and the bus an array that is bad throughout.
        if (static_cast<unsigned long long>(position) >= __ldcg(lowest))
            return;
        if (atomicMin(lowest, static_cast<unsigned long long>(position)) == ~0ULL)
            *raised = 1;
    }

    __device__ bool is_raised() const
    {
        return __ldcg(lowest) != ~0ULL;
    }
#endif
};

// Turns a CUDA error into a status and a message.
ad_status check_cuda(cudaError_t code, ad_error *err);

struct Stream;

// Tiny jobs that have not been launched yet, in case more of their kind follow: a launch costs far
// more than they do. Whatever uses the stream next sends them first.
struct HeldJobs {
    // Null if there are none; it also tells their kind. With `signals`, which needs a lone job, the
    // kernel ends by writing the stream's `waits` to `waits_passed`.
    cudaError_t (*send)(Stream &, bool signals);
    cudaError_t failure; // of an earlier send, for wait() to report
    int count;
    alignas(16) char jobs[2048];
};

struct Stream : ad_stream {
    static constexpr int RESULT_WORDS = 8;

    cudaStream_t handle; // use queue()
    HeldJobs held;
    cudaEvent_t sleeper;           // for waits that are too long to spin on
    uint32_t waits, *waits_passed; // the latter in mapped host memory
    Alarm alarm;
    int64_t *results; // mapped host memory: kernels write it, and the host reads it after wait()

    static Stream &of(ad_stream *stream) { return *static_cast<Stream *>(stream); }
    Device &device() const { return *static_cast<Device *>(backend); }

    // The stream to queue work on.
    cudaStream_t queue()
    {
        if (auto send = std::exchange(held.send, nullptr)) {
            if (cudaError_t code = send(*this, false); code != cudaSuccess)
                held.failure = code;
        }
        return handle;
    }

    ad_status create();
    void destroy(); // also after a failed create

    ad_status check(cudaError_t code);

    ad_status wait();

    // Waits, gives the lowest position that the alarm was raised at or AD_NONE_BAD, and clears it.
    ad_status wait_for_alarm(int64_t *first_bad);

    template <class T>
    ad_status scratch(int64_t count, T **data)
    {
        return ad_scratch(this, count, sizeof(T), reinterpret_cast<void **>(data));
    }
};

} // namespace arrayd
