// Picks the sorts that a job needs.
#include "kernels/cuda/sort.cuh"

using namespace arrayd;

ad_status ad_cuda_sort(ad_stream *base, ad_sort_job *job)
{
    Stream &stream = Stream::of(base);
    if (job->x.length == 0)
        return AD_OK;
    Boundaries lists = lists_or_rows(job->lists, job->axis);
    if (lists.count == 1)
        lists = {nullptr, 1, job->x.length};

    int64_t longest = lists.offsets ? job->x.length : lists.row_length;
    if (lists.offsets || longest <= MAX_SHORT_LIST)
        AD_TRY(sort_short_lists(stream, *job, lists));
    if (longest <= MAX_SHORT_LIST)
        return AD_OK;
    if (lists.count == 1 && job->values)
        return sort_whole(stream, *job);
    return sort_long_lists(stream, *job, lists);
}
