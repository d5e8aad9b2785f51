// Counts are integers, so atomics give the same answer in any order. Weights are not, and go
// through the repeatable reduction by parents, with bins as the parents.
#include "kernels/cuda/reduce.cuh"
#include "kernels/cuda/warp.cuh"

using namespace arrayd;

namespace
{

constexpr int THREADS = 512;
constexpr int BLOCKS_PER_MULTIPROCESSOR = 3;
constexpr int BATCH = 4;
constexpr int COPIES_BYTES = 32 << 10; // of shared memory, to spend on copies of the counters

// Counters that outgrow shared memory take a pass for each window of them. After this many,
// atomics on global memory are faster.
constexpr int MAX_WINDOWS = 8;

using Counter = unsigned long long;

struct Binning {
    int64_t bins;
    double lo, hi, scale;
    const double *edges;

    explicit Binning(const ad_histogram_job &job)
        : bins(job.bins), lo(job.lo), hi(job.hi), scale(bins / (hi - lo)), edges(job.edges)
    {
    }

    __host__ __device__ int64_t slots() const { return bins + 3; }

    // Slot is uint32_t or uint64_t.
    template <class Slot, bool BY_EDGES>
    __device__ Slot slot_of(double value) const
    {
        Slot count = bins, slot;
        if constexpr (BY_EDGES) {
            slot = partition_point(Slot{0}, count + 1,
                                   [&](Slot e) { return __ldg(edges + e) <= value; });
        } else {
            double scaled = (value - lo) * scale;
            Slot bin = sizeof(Slot) == 4 ? __double2uint_rd(scaled) : __double2ull_rd(scaled);
            slot = value < lo ? 0 : value >= hi ? count + 1 : min(bin, count - 1) + 1;
        }
        return value == value ? slot : count + 2;
    }
};

template <class T>
struct Input {
    static constexpr int N = sizeof(T) == 8 ? 2 : 4;
    const T *x;
    const uint8_t *mask;
    int64_t length;
    Signedness signedness;

    explicit Input(const ad_histogram_job &job)
        : x(static_cast<const T *>(job.x.data)), mask(job.mask), length(job.x.length),
          signedness(job.x.dtype)
    {
    }

    // Calls use(value) for this thread's share of the items that count.
    template <class Use>
    __device__ void for_each_value(Use use) const
    {
        constexpr int64_t TILE = THREADS * BATCH * N;
        int64_t last_pack = (length - 1) / N * N;
        for (int64_t first = blockIdx.x * TILE + threadIdx.x * N; first < length;
             first += gridDim.x * TILE) {
            Pack<T, N> items[BATCH];
            uint32_t kept[BATCH];
#pragma unroll
            for (int k = 0; k < BATCH; k++) {
                int64_t at = min(first + k * THREADS * N, last_pack);
                items[k] = Pack<T, N>::load(x, at);
                using Mask = Pack<uint8_t, N>;
                kept[k] = mask ? bit_cast<typename Mask::Bits>(Mask::load(mask, at)) : ~0U;
            }
            int left = min(length - first, TILE);
            if (!mask && left == TILE) {
#pragma unroll
                for (int i = 0; i < BATCH * N; i++)
                    use(signedness.to_double(items[i / N][i % N]));
                continue;
            }
#pragma unroll
            for (int i = 0; i < BATCH * N; i++) {
                if (i / N * THREADS * N + i % N < left && kept[i / N] >> 8 * (i % N) & 1)
                    use(signedness.to_double(items[i / N][i % N]));
            }
        }
    }
};

// Counters are laid out [slot][copy], and a lane keeps to one copy: with 32, to its own bank.
// One slot past the window takes what falls outside it.
template <class T, bool BY_EDGES>
__global__ void __launch_bounds__(THREADS, resident_blocks(BLOCKS_PER_MULTIPROCESSOR, THREADS))
    count_in_shared(Input<T> input, Binning binning, unsigned first_slot, unsigned slots,
                    int copies, Counter *counts)
{
    extern __shared__ unsigned counters[];
    int copy = lane_id() & (copies - 1);
    for (int i = threadIdx.x; i < (slots + 1) * copies; i += THREADS)
        counters[i] = 0;
    __syncthreads();
    input.for_each_value([&](double value) {
        unsigned slot = binning.slot_of<uint32_t, BY_EDGES>(value) - first_slot;
        atomicAdd(counters + min(slot, slots) * copies + copy, 1);
    });
    __syncthreads();

    for (int slot = threadIdx.x; slot < slots; slot += THREADS) {
        Counter count = 0;
        for (int c = 0; c < copies; c++)
            count += counters[slot * copies + ((copy + c) & (copies - 1))];
        if (count)
            atomicAdd(counts + first_slot + slot, count);
    }
}

// Lanes that hit one slot add together, since underflow and overflow are often crowded.
template <class T, bool BY_EDGES>
__global__ void __launch_bounds__(THREADS)
    count_in_global(Input<T> input, Binning binning, Counter *counts)
{
    input.for_each_value([&](double value) {
        Counter slot = binning.slot_of<uint64_t, BY_EDGES>(value);
        unsigned peers = __match_any_sync(__activemask(), slot);
        if (!(peers & lanes_below()))
            atomicAdd(counts + slot, __popc(peers));
    });
}

template <class T, bool BY_EDGES>
ad_status count(Stream &stream, const ad_histogram_job &job)
{
    const Device &device = stream.device();
    Binning binning(job);
    auto *counts = static_cast<Counter *>(job.out);
    AD_TRY(set_bytes(stream, counts, 0, binning.slots() * sizeof *counts));

    Grid grid{ad_min(ad_ceil_div(job.x.length, THREADS * BATCH * Input<T>::N),
                     BLOCKS_PER_MULTIPROCESSOR * device.multiprocessors),
              THREADS};
    int64_t window = ad_min(binning.slots(), device.max_shared_bytes / sizeof(unsigned) - 1);
    if (binning.slots() > MAX_WINDOWS * window)
        return launch(stream, count_in_global<T, BY_EDGES>, grid, Input<T>(job), binning, counts);

    int copies = WARP;
    while (copies > 1 && copies * window * sizeof(unsigned) > COPIES_BYTES)
        copies /= 2;
    grid.shared_bytes = copies * (window + 1) * sizeof(unsigned);
    for (int64_t first = 0; first < binning.slots(); first += window) {
        AD_TRY(launch(stream, count_in_shared<T, BY_EDGES>, grid, Input<T>(job), binning, first,
                      ad_min(window, binning.slots() - first), copies, counts));
    }
    return AD_OK;
}

// An item that the mask leaves out goes to one slot past the last.
template <class T, class Slot>
ad_status find_slots(Stream &stream, const ad_histogram_job &job, Slot *slots)
{
    Input<T> input(job);
    Binning binning(job);
    return load_then_use<8>(
        stream, input.length, [=] __device__(int64_t i) { return input.x[i]; },
        [=] __device__(int64_t i, T item) {
            double value = input.signedness.to_double(item);
            slots[i] = input.mask && !input.mask[i] ? binning.slots()
                       : binning.edges              ? binning.slot_of<uint64_t, true>(value)
                                                    : binning.slot_of<uint64_t, false>(value);
        });
}

template <class T>
ad_status to_float64(Stream &stream, ad_span &span)
{
    auto *items = static_cast<const T *>(span.data);
    Signedness signedness(span.dtype);
    double *out;
    AD_TRY(stream.scratch(span.length, &out));
    span = {out, span.length, AD_FLOAT64};
    return for_each(stream, span.length,
                    [=] __device__(int64_t i) { out[i] = signedness.to_double(items[i]); });
}

template <class Slot>
ad_status add_weights(Stream &stream, const ad_histogram_job &job)
{
    int64_t slot_count = Binning(job).slots(), first_bad;
    Slot *slots;
    double *sums;
    AD_TRY(stream.scratch(job.x.length, &slots));
    AD_TRY(stream.scratch(slot_count + 1, &sums));
    AD_TRY(with_item(job.x.dtype,
                     [&](auto item) { return find_slots<decltype(item)>(stream, job, slots); }));

    GroupReduction reduction{job.weights,
                             {slots, job.x.length, sizeof(Slot) == 2 ? AD_UINT16 : AD_UINT64},
                             {AD_SUM},
                             {sums, slot_count + 1, AD_FLOAT64}};
    // Tables of few groups add float32 in float64, but sorted lists would not.
    if (job.weights.dtype != AD_FLOAT64 &&
        (job.weights.dtype != AD_FLOAT32 || slot_count >= ALWAYS_FEW_GROUPS)) {
        AD_TRY(with_item(job.weights.dtype, [&](auto item) {
            return to_float64<decltype(item)>(stream, reduction.x);
        }));
    }
    AD_TRY(reduce_groups(stream, reduction, &first_bad));
    return copy_bytes(stream, job.out, sums, slot_count * sizeof *sums);
}

} // namespace

ad_status ad_cuda_histogram(ad_stream *base, ad_histogram_job *job)
{
    Stream &stream = Stream::of(base);
    if (job->weighted) {
        return Binning(*job).slots() <= UINT16_MAX ? add_weights<uint16_t>(stream, *job)
                                                   : add_weights<uint64_t>(stream, *job);
    }
    return with_item(job->x.dtype, [&](auto item) {
        using T = decltype(item);
        return job->edges ? count<T, true>(stream, *job) : count<T, false>(stream, *job);
    });
}
