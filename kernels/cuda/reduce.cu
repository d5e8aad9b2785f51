// Picks the kernel for each reducing job.
#include "kernels/cuda/reduce.cuh"

using namespace arrayd;

namespace
{

ad_span results(void *out, int64_t count, const ad_span &x, const ad_reduction &how)
{
    return {out, count, ad_reduced_dtype(how.op, x.dtype)};
}

} // namespace

ad_status ad_cuda_reduce(ad_stream *base, ad_reduce_job *job)
{
    Stream &stream = Stream::of(base);
    const ad_axis &axis = job->axis;
    if (axis.outer == 0 || axis.inner == 0)
        return AD_OK;
    ad_span out = results(job->out, axis.outer * axis.inner, job->x, job->how);
    if (axis.inner > 1)
        return reduce_columns(stream, *job, out);
    Boundaries rows{nullptr, axis.outer, axis.length};
    return reduce_lists(stream, {job->x, rows, job->x.length, job->how, true, out});
}

ad_status ad_cuda_reduce_lists(ad_stream *base, ad_reduce_lists_job *job)
{
    Stream &stream = Stream::of(base);
    ad_lists &lists = job->lists;
    ListReduction reduction{job->x,        {lists.offsets, lists.count},
                            job->x.length, job->how,
                            job->local,    results(job->out, lists.count, job->x, job->how)};
    if (job->checked) {
        reduction.items = lists.last - lists.first;
        return reduce_lists(stream, reduction);
    }

    int64_t first_bad;
    AD_TRY(reduce_lists(stream, reduction, stream.results));
    AD_TRY(stream.wait_for_alarm(&first_bad));
    if (first_bad == AD_NONE_BAD) {
        job->checked = true;
        lists.first = stream.results[0];
        lists.last = stream.results[1];
    }
    return AD_OK;
}

ad_status ad_cuda_reduce_groups(ad_stream *base, ad_reduce_groups_job *job)
{
    Stream &stream = Stream::of(base);
    ad_span out = results(job->out, job->groups, job->x, job->how);
    if (job->groups == 0) {
        job->first_bad = job->x.length > 0 ? 0 : AD_NONE_BAD;
        return AD_OK;
    }
    return reduce_groups(stream, {job->x, job->parents, job->how, out}, &job->first_bad);
}

ad_status arrayd::reduce_groups(Stream &stream, const GroupReduction &job, int64_t *first_bad)
{
    bool fits;
    AD_TRY(reduce_few_groups(stream, job, &fits));
    return fits ? stream.wait_for_alarm(first_bad) : reduce_many_groups(stream, job, first_bad);
}
