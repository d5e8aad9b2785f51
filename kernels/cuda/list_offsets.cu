// Counts the items of new lists, and scans the counts into offsets.
#include "kernels/cuda/lists.cuh"
#include "kernels/cuda/scan_tiles.cuh"

namespace arrayd
{
namespace
{

constexpr uint64_t TOO_MANY = INT64_MAX;

__device__ __noinline__ uint64_t count_any_tuples(uint64_t n, int k)
{
    uint64_t count = n;
#pragma unroll
    for (int i = 1; i < AD_MAX_TUPLE && i < k; i++) {
        uint64_t factor = n - min(n, static_cast<uint64_t>(i));
        if (__umul64hi(count, factor) != 0)
            return TOO_MANY; // at least 2^61
        count = count * factor / (i + 1);
    }
    return min(count, TOO_MANY);
}

__device__ uint64_t count_tuples(uint64_t n, int k)
{
    constexpr uint32_t SHORT_LIST = 1024; // whose triples are counted in 32 bits
    if (k > 3 || n > SHORT_LIST)
        return k == 1 ? min(n, TOO_MANY) : count_any_tuples(n, k);
    uint32_t items = n, pairs = items * (items - 1) / 2;
    return k == 1 ? items : k == 2 ? pairs : pairs * (items - 2) / 3;
}

struct OffsetScanner {
    using State = uint64_t;
    using Raw = Pack<uint64_t>;
    static constexpr int ITEMS = Raw::SIZE;
    ListSizes sizes;
    uint64_t *offsets;
    int64_t *total;

    __device__ static State identity() { return 0; }
    __device__ static State join(State a, State b) { return min(a + b, TOO_MANY); }
    __device__ State lift(const Raw &sizes_of, int i) const { return sizes_of[i]; }

    __device__ Raw load(int64_t first) const
    {
        Raw lengths;
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            int64_t list = min(first + i, sizes.count - 1);
            int64_t start = sizes.starts ? __ldg(sizes.starts + list) : 0;
            lengths[i] = static_cast<uint64_t>(max(__ldg(sizes.stops + list), start)) - start;
        }
        return lengths;
    }

    __device__ void digest(Raw &lengths) const
    {
#pragma unroll
        for (uint64_t &length : lengths.items)
            length = count_tuples(length, sizes.k);
    }

    __device__ void fetch_ahead(int64_t first, int count) const
    {
        prefetch(sizes.stops + first, count * sizeof(int64_t));
        if (sizes.starts && sizes.starts + 1 != sizes.stops)
            prefetch(sizes.starts + first, count * sizeof(int64_t));
    }

    __device__ void store(int64_t first, int64_t length, const State (&states)[ITEMS]) const
    {
        Raw{states[0], states[1]}.store(offsets, first, length);
        if (first + ITEMS >= length)
            *total = first == sizes.count ? states[0] : states[1];
    }
};

} // namespace

ad_status offsets_from_sizes(Stream &stream, ListSizes sizes, int64_t *offsets, int64_t *total)
{
    *total = 0;
    if (sizes.count == 0)
        return set_bytes(stream, offsets, 0, sizeof *offsets);
    OffsetScanner scanner{sizes, reinterpret_cast<uint64_t *>(offsets), stream.results};
    AD_TRY(scan(stream, scanner, sizes.count + 1, nullptr, true));
    AD_TRY(stream.wait());
    *total = stream.results[0];
    return AD_OK;
}

} // namespace arrayd

using namespace arrayd;

ad_status ad_cuda_range_offsets(ad_stream *stream, ad_range_offsets_job *job)
{
    return offsets_from_sizes(Stream::of(stream), {job->starts, job->stops, job->count},
                              job->offsets, &job->total);
}

ad_status ad_cuda_combination_offsets(ad_stream *stream, ad_combination_offsets_job *job)
{
    const ad_lists &lists = job->lists;
    return offsets_from_sizes(Stream::of(stream),
                              {lists.offsets, lists.offsets + 1, lists.count, job->k}, job->offsets,
                              &job->total);
}
