// Reduces contiguous rows that are long or few, with a block for each slab of a row. It is also
// the shortest kernel that there is, which makes it the one for small requests.
#include "kernels/cuda/jit/fusion.cuh"
#include "kernels/cuda/reduce/reduce.cuh"
#include "kernels/cuda/reduce/row_slabs.cuh"

namespace arrayd
{
namespace
{

constexpr char REDUCE_ROW_SLABS[] = "reduce_row_slabs";

// Slabs shrink until there are this many, which fill any GPU several times over.
constexpr int ENOUGH_SLABS = 4096;
constexpr int MIN_SLAB = 16 * BLOCK, MAX_SLAB = 64 * BLOCK;

// A whole array of one slab. Those of several requests are launched together, a block each.
template <class Reducer>
struct TinyJob {
    Reducer reducer;
    const typename Reducer::Item *x;
    const char *out;
    int length;

    bool touches(const char *address) const
    {
        return address == out || (address >= reinterpret_cast<const char *>(x) &&
                                  address < reinterpret_cast<const char *>(x + length));
    }
};

template <class Job, int CAPACITY>
struct JobList {
    Job at[CAPACITY];
};

template <class List>
__global__ void __launch_bounds__(BLOCK)
    reduce_tiny(const __grid_constant__ List jobs, uint32_t *is_done)
{
    const auto &job = jobs.at[blockIdx.x];
    auto total = reduce_slab(job.reducer, job.x, 0, 0, job.length);
    if (threadIdx.x > 0)
        return;
    job.reducer.fold.store(0, total, 0);
    if (is_done)
        set_flag_for_host(is_done);
}

template <class Job>
using HeldList = JobList<Job, sizeof(HeldJobs::jobs) / sizeof(Job)>;

template <class Job>
cudaError_t send_tiny(Stream &stream, bool signals)
{
    const auto &jobs = *reinterpret_cast<const HeldList<Job> *>(stream.held.jobs);
    cudaLaunchConfig_t config{unsigned(stream.held.count), BLOCK, 0, stream.handle};
    if (stream.held.count > 1)
        return cudaLaunchKernelEx(&config, reduce_tiny<HeldList<Job>>, jobs, nullptr);
    // Short arguments start sooner.
    return cudaLaunchKernelEx(&config, reduce_tiny<JobList<Job, 1>>, JobList<Job, 1>{jobs.at[0]},
                              signals ? stream.is_done : nullptr);
}

template <class Job>
void hold_tiny(Stream &stream, const Job &job)
{
    stream.count_work(1);
    HeldJobs &held = stream.held;
    auto &jobs = reinterpret_cast<HeldList<Job> *>(held.jobs)->at;
    bool joins = held.send == send_tiny<Job> && held.count < int{sizeof jobs / sizeof job};
    for (int i = 0; joins && i < held.count; i++)
        joins = !jobs[i].touches(job.out) && !job.touches(jobs[i].out);
    if (!joins) {
        stream.queue();
        held.send = send_tiny<Job>;
        held.count = 0;
    }
    memcpy(jobs + held.count++, &job, sizeof job);
}

template <class Reducer>
ad_status run(Stream &stream, const Reducer &reducer, const void *x, int64_t rows, int64_t length,
              ad_source *source = nullptr)
{
    using Fold = typename Reducer::Fold;
    using Stored = const typename Reducer::Item *;
    int slab_length = MAX_SLAB;
    while (slab_length > MIN_SLAB && rows * ad_ceil_div(length, slab_length) < ENOUGH_SLABS)
        slab_length /= 2;
    int64_t slabs = ad_max(1, ad_ceil_div(length, slab_length));

    Fusion fusion(stream);
    AD_TRY((fusion.find<REDUCE_ROW_SLABS, Reducer>(
        source, {rows * slabs, ad_min(length, slab_length) / BLOCK, true, STRIDED_BATCH})));
    if (fusion.is_declined())
        return AD_OK;

    typename Fold::Total *slab_totals = nullptr;
    if (slabs > 1)
        AD_TRY(stream.scratch(rows * slabs, &slab_totals));
    Grid grid{rows * slabs};
    AD_TRY(fusion.launch(reduce_row_slabs<Stored, Reducer>,
                         is_totals<Reducer> ? grid.early() : grid, static_cast<Stored>(x), reducer,
                         length, slab_length, slabs, slab_totals));
    return slabs == 1 ? AD_OK : run(stream, Totals<Fold>{reducer.fold}, slab_totals, rows, slabs);
}

} // namespace

ad_status reduce_rows(Stream &stream, ad_reduce_job &job, ad_span out)
{
    return with_reducer(job.x.dtype, job.how, out, [&](auto reducer) {
        using Reducer = decltype(reducer);
        if (job.axis.outer > 1 || job.axis.length > MIN_SLAB || stream.is_recording ||
            job.source.job)
            return run(stream, reducer, job.x.data, job.axis.outer, job.axis.length, &job.source);
        hold_tiny(stream,
                  TinyJob<Reducer>{reducer, static_cast<const typename Reducer::Item *>(job.x.data),
                                   static_cast<const char *>(out.data), int(job.axis.length)});
        return AD_OK;
    });
}

} // namespace arrayd
