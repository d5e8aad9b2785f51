// The CUDA side of a stream: launches, scratch, errors, and the words that kernels report in.
#pragma once

#include "kernels/cuda/device/error_flag.cuh"
#include "kernels/cuda/runtime/block_cache.cuh"
#include "kernels/cuda/runtime/memory_pool.cuh"
#include "kernels/cuda/runtime/recording.cuh"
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
    bool runs_ptx;  // the build has only PTX for this GPU, and `capability` is then the PTX's
    int multiprocessors;
    int max_shared_bytes; // for a block that opts in
    int prefetch_bytes;   // how far ahead of its reads a kernel fetches into the L2 cache
    int float64_slowdown; // how many times slower float64 is than on a data-centre GPU
    bool spins;
    void *write_word; // the driver's cuStreamWriteValue32
    MemoryPool pool;
    EvalCache *eval_cache;
    std::atomic<uint64_t> unloads; // of compiled kernels, counted before each
};

// Turns a CUDA error into a status and a message.
ad_status check_cuda(cudaError_t code, ad_error *err);

struct Stream;

// Tiny jobs that have not been launched yet, in case more of their kind follow: a launch costs far
// more than they do. Whatever uses the stream next sends them first.
struct HeldJobs {
    // Null if there are none; it also tells their kind. With `signals`, which needs a lone job, the
    // kernel ends by setting the stream's `is_done`.
    cudaError_t (*send)(Stream &, bool signals);
    cudaError_t failure; // of an earlier send, for wait() to report
    int count;
    alignas(16) char jobs[2048];
};

struct Stream : ad_stream {
    static constexpr int RESULT_WORDS = 8;
    static constexpr size_t STAGING_BYTES = 128 << 10;

    cudaStream_t handle; // use queue()
    HeldJobs held;
    cudaEvent_t sleeper;       // for waits that are too long to spin on
    uint32_t *is_done;         // in mapped host memory
    cudaEvent_t slice_ends[2]; // the earlier first
    int64_t slice_filled;
    bool is_urgent;
    int64_t urgent_work_left;
    ErrorFlag error_flag, deferred_error;
    bool is_recording;
    Recording recording;
    BlockCache cache;
    std::vector<void *> frees; // which wait for the recorded launches
    size_t freed_bytes;
    char *staging; // mapped host memory, for small uploads while recording
    size_t staged_bytes;
    int64_t *results; // mapped host memory: kernels write it, and the host reads it after wait()

    static Stream &of(ad_stream *stream) { return *static_cast<Stream *>(stream); }
    Device &device() const { return *static_cast<Device *>(backend); }

    // The stream to queue work on, once all that was held back is in it.
    cudaStream_t queue()
    {
        if (held.send || !recording.is_empty())
            send_held();
        return handle;
    }

    void send_held();

    // Every kernel goes this way, so that it can be recorded. `work` is as for pace().
    ad_status enqueue(Launch &launch, int64_t work);

    ad_status allocate(size_t bytes, void **data);
    void release(void *data, size_t bytes);
    void empty_cache();
    ad_status copy(void *to, const void *from, size_t bytes);
    ad_status set_bytes(void *data, int byte, size_t bytes);

    // Where a job reports bad contents.
    const ErrorFlag &flag_for(bool defers) const { return defers ? deferred_error : error_flag; }

    ad_status create();
    void destroy(); // also after a failed create

    ad_status check(cudaError_t code);

    // What is queued cannot be taken back, so a stream queues two slices of work at most, and a
    // cancelled request stops between them. A unit of work is a block that streams some 16 KiB.
    // A slice is then 3 ms on an H100, which leaves room for estimates that are ten times too low.
    int64_t slice_work() const { return device().multiprocessors * int64_t{4096}; }

    // After each wait, a stream's kernels go ahead of other streams' large ones. That ends before
    // the work since the wait would fill the GPU, so neither one request nor many can abuse it.
    // The driver is told only when work comes, so a run of large requests never has to tell it.
    void count_work(int64_t work)
    {
        urgent_work_left -= work;
        if (is_urgent != (urgent_work_left >= 0))
            set_urgent(!is_urgent);
    }

    void renew_urgent_work();
    void set_urgent(bool urgent);

    // Comes before the work is queued. It fails if the request is cancelled.
    ad_status pace(int64_t work)
    {
        constexpr int64_t LAUNCH_WORK = 64;
        count_work(work);
        work = ad_max(work, LAUNCH_WORK);
        slice_filled += work;
        return slice_filled <= slice_work() ? AD_OK : start_slice(work);
    }

    // Calls queue_part(first, count) for parts of 0..total-1 in order, each a slice at most.
    template <class QueuePart>
    ad_status in_slices(int64_t total, int64_t work_of_each, QueuePart queue_part)
    {
        int64_t most = ad_max(slice_work() / work_of_each, 1);
        for (int64_t first = 0; first < total; first += most) {
            int64_t count = ad_min(most, total - first);
            AD_TRY(pace(count * work_of_each));
            AD_TRY(queue_part(first, count));
        }
        return AD_OK;
    }

    ad_status start_slice(int64_t work);

    ad_status wait();

    // Waits, gives the lowest position that the error flag was raised at or AD_NONE_BAD, and clears
    // it.
    ad_status wait_for_errors(int64_t *first_bad);

    ad_status take_deferred_error(bool *raised);

    template <class T>
    ad_status scratch(int64_t count, T **data)
    {
        return ad_scratch(this, count, sizeof(T), reinterpret_cast<void **>(data));
    }
};

} // namespace arrayd
