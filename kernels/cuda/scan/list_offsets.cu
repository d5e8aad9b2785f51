// Counts the items of new lists, and scans the counts into offsets.
#include "kernels/cuda/device/divider.cuh"
#include "kernels/cuda/lists/lists.cuh"
#include "kernels/cuda/scan/scan_tiles.cuh"

namespace arrayd
{
namespace
{

constexpr uint64_t TOO_MANY = INT64_MAX;

// Counts the k-tuples of a list's items.
struct TupleCounter {
    int k;
    Divider<int64_t> by[AD_MAX_TUPLE + 1]; // by[i] divides by i

    explicit TupleCounter(int size) : k(size)
    {
        for (int i = 2; i <= k; i++)
            by[i] = Divider<int64_t>(i);
    }

    __device__ uint64_t operator()(uint64_t n) const
    {
        constexpr uint32_t SHORT_LIST = 1024; // whose triples are counted in 32 bits
        if (k <= 3 && n <= SHORT_LIST) {
            uint32_t items = n, pairs = items * (items - 1) / 2;
            return k == 1 ? items : k == 2 ? pairs : pairs * (items - 2) / 3;
        }
        uint64_t count = n;
#pragma unroll 1
        for (int i = 1; i < k; i++) {
            uint64_t factor = n - min(n, static_cast<uint64_t>(i));
            if (__umul64hi(count, factor) != 0 || count * factor > TOO_MANY)
                return TOO_MANY; // at least 2^60
            count = by[i + 1].quotient(count * factor);
        }
        return count;
    }
};

struct OffsetScanner {
    using In = uint64_t;
    using Out = uint64_t;
    using State = uint64_t;
    static constexpr int THREADS = BLOCK;
    static constexpr bool IN_LISTS = false;
    ListSizes sizes;
    TupleCounter count_tuples;
    uint64_t *out;
    int64_t *total;
    uint64_t capacity;
    ErrorFlag overflow;

    __device__ static State identity() { return 0; }
    // Once the top bit is set it stays, which is cheaper than saturating at each step.
    __device__ static State join(State a, State b) { return (a + b) | ((a | b) & ~TOO_MANY); }
    __device__ static State state_of(In size) { return size; }

    __device__ Out result(State state) const { return min(state, capacity); }

    __device__ void finish(State all) const
    {
        *total = result(all);
        if (all > capacity)
            overflow.raise(0);
    }

    // The rest of the tile is zeros, so that its last state is the total.
    __device__ void stage(Staging &, In *to, int64_t first, int) const
    {
        int64_t size = sizes.size ? min(__ldg(sizes.size), sizes.count) : sizes.count;
#pragma unroll 1
        for (int at = threadIdx.x; at < ScanTile<OffsetScanner>::ITEMS; at += CHUNK_PACKS * BLOCK) {
            uint64_t lengths[CHUNK_PACKS];
#pragma unroll
            for (int b = 0; b < CHUNK_PACKS; b++) {
                int64_t place = first + at + b * BLOCK, list = min(place, sizes.count - 1);
                int64_t start = sizes.starts ? __ldg(sizes.starts + list) : 0;
                lengths[b] = static_cast<uint64_t>(max(__ldg(sizes.stops + list), start)) - start;
                lengths[b] = place < size ? lengths[b] : 0;
            }
#pragma unroll
            for (int b = 0; b < CHUNK_PACKS; b++)
                to[at + b * BLOCK] = count_tuples(lengths[b]);
        }
    }

    __device__ void fetch_ahead(int64_t first, int count) const
    {
        prefetch(sizes.stops + first, count);
        if (sizes.starts && sizes.starts + 1 != sizes.stops)
            prefetch(sizes.starts + first, count);
    }
};

} // namespace

ad_status offsets_from_sizes(Stream &stream, ListSizes sizes, int64_t *offsets, int64_t *total,
                             ad_device_total device_total)
{
    int64_t *at = device_total.at;
    *total = at ? device_total.capacity : 0;
    if (sizes.count == 0) {
        AD_TRY(set_bytes(stream, offsets, 0, sizeof *offsets));
        return at ? set_bytes(stream, at, 0, sizeof *at) : AD_OK;
    }
    OffsetScanner scanner{sizes,
                          TupleCounter(sizes.k),
                          reinterpret_cast<uint64_t *>(offsets),
                          at ? at : stream.results,
                          at ? uint64_t(device_total.capacity) : UINT64_MAX,
                          stream.deferred_error};
    AD_TRY(scan(stream, scanner, sizes.count + 1, nullptr, true));
    if (at)
        return AD_OK;
    AD_TRY(stream.wait());
    *total = stream.results[0] < 0 ? INT64_MAX : stream.results[0];
    return AD_OK;
}

} // namespace arrayd

using namespace arrayd;

ad_status ad_cuda_range_offsets(ad_stream *stream, ad_range_offsets_job *job)
{
    return offsets_from_sizes(Stream::of(stream),
                              {job->starts, job->stops, job->count, 1, job->size}, job->offsets,
                              &job->total, job->device_total);
}

ad_status ad_cuda_combination_offsets(ad_stream *stream, ad_combination_offsets_job *job)
{
    const ad_lists &lists = job->lists;
    return offsets_from_sizes(Stream::of(stream),
                              {lists.offsets, lists.offsets + 1, lists.count, job->k}, job->offsets,
                              &job->total, job->device_total);
}
