// Writes an N-d selection so that of duplicate targets the last wins.
//
// A selection is an outer product, so an item wins if its step is the last with its target on
// every axis. A first pass finds those steps for each index array, and only they write.
//
// That pass takes an atomic for each step. So a long index goes without, if a sample of it has no
// duplicates: it notes its targets while it writes, and any that it turns out to repeat are
// written again.
#include "kernels/cuda/device/warp.cuh"
#include "kernels/cuda/index/selection_rows.cuh"
#include "kernels/cuda/sort/radix_sort.cuh"

#include <chrono>

using namespace arrayd;

namespace
{

// A table holds steps in 32 bits, so a longer index array goes in parts, the later over the
// earlier.
constexpr int64_t MAX_STEPS = INT32_MAX;

// With fewer steps, the waits of writing first would cost more than it saves.
constexpr int64_t LONG_INDEX = 1 << 21, SAMPLED_STEPS = 1 << 16;
constexpr int MAX_BITS_FOR_STEP = 32; // in a bitmap of the targets

// For each target of an index array, 1 + the last step that names it. A table that would be
// mostly empty is hashed.
struct Winners {
    unsigned *slots = nullptr;          // null if every step may write
    unsigned *has_duplicates = nullptr; // without them, nor need the slots be read
    uint64_t multiplier = 1;
    int shift = 0, unused = 0;
    // A bit for each target that has its last value. Without slots, each step sets its own.
    unsigned *written = nullptr;

    // The target's own slot, if it has been entered.
    __device__ unsigned *slot_of(const int64_t *index, int64_t target, unsigned claim) const
    {
        uint64_t at = target * multiplier >> shift;
        while (shift > 0) {
            unsigned holder = claim ? atomicCAS(slots + at, 0, claim) : slots[at];
            if (holder == 0 || index[holder - 1] == target)
                break;
            at = (at + 1) & (~0ULL >> shift);
        }
        return slots + at;
    }

    __device__ bool wins(const int64_t *index, int64_t step) const
    {
        if (written) {
            uint64_t target = __ldg(index + step);
            if (!slots)
                atomicOr(written + target / 32, 1U << target % 32);
            else if (written[target / 32] >> target % 32 & 1)
                return false;
        }
        return !slots || !__ldg(has_duplicates) || *slot_of(index, index[step], 0) == step + 1;
    }
};

struct AllWinners {
    Winners of[AD_MAX_RANK], last;
    const unsigned *is_called_off = nullptr; // so that the host need not wait for the sample

    Winners &on(const ad_selection &to, int axis) { return axis == to.rank - 1 ? last : of[axis]; }
};

static_assert(std::has_unique_object_representations_v<AllWinners>); // see without_padding()

bool can_repeat(const ad_selector &axis)
{
    return axis.index && axis.count > 1 && axis.value_stride != 0;
}

ad_status allocate_slots(Stream &stream, const ad_selector &axis, Winners &table)
{
    int bits = bits_for(2 * axis.count);
    int64_t slots = ad_min(axis.extent, int64_t{1} << bits);
    if (axis.extent > slots) {
        // A hash that no client can predict, so that none can make every target collide.
        uint64_t now = std::chrono::steady_clock::now().time_since_epoch().count();
        table.multiplier = now * 0x9E3779B97F4A7C15 | 1;
        table.shift = 64 - bits;
    }
    AD_TRY(stream.scratch(slots + 1, &table.slots));
    table.has_duplicates = table.slots + slots;
    return AD_OK;
}

ad_status find_winners(Stream &stream, const ad_selector &axis, const Winners &table)
{
    size_t words = table.has_duplicates + 1 - table.slots;
    AD_TRY(set_bytes(stream, table.slots, 0, words * sizeof *table.slots));

    // Where duplicates are certain, going backwards lets most see at a glance that they have lost.
    bool crowded = axis.count > axis.extent;
    return load_then_use<4>(
        stream, axis.count,
        [=] __device__(int64_t i) { return __ldg(axis.index + axis.count - 1 - i); },
        [=] __device__(int64_t i, int64_t target) {
            auto claim = static_cast<unsigned>(axis.count - i);
            unsigned *slot = table.slot_of(axis.index, target, claim);
            unsigned holder = crowded ? __ldcg(slot) : 0;
            if (holder < claim)
                holder = atomicMax(slot, claim);
            if (holder == 0 || holder == claim)
                return;
            if (!*table.has_duplicates)
                *table.has_duplicates = 1;
            if (table.written)
                atomicAnd(table.written + target / 32, ~(1U << target % 32));
        });
}

// A bit for each target of an axis.
struct TargetBits {
    static constexpr int THREAD_WORDS = 16; // that a thread counts
    unsigned *words = nullptr;              // and after them, their count and a flag
    int64_t size = 0;

    __host__ __device__ unsigned *sample_repeats() const { return words + size + 1; }

    ad_status create(Stream &stream, int64_t extent)
    {
        size = ad_ceil_div(extent, 32 * WARP * THREAD_WORDS) * WARP * THREAD_WORDS;
        AD_TRY(stream.scratch(size + 2, &words));
        return set_bytes(stream, words, 0, (size + 2) * sizeof *words);
    }
};

// Only the first axis can repeat a target, and it is long enough for writing first to pay.
bool may_write_first(const ad_selection &to)
{
    const ad_selector &axis = to.axes[0];
    bool may = can_repeat(axis) && axis.count >= LONG_INDEX && axis.count <= MAX_STEPS &&
               axis.count <= axis.extent && axis.extent / MAX_BITS_FOR_STEP <= axis.count;
    for (int i = 1; i < to.rank; i++)
        may &= !can_repeat(to.axes[i]);
    return may;
}

ad_status sample_targets(Stream &stream, const int64_t *index, TargetBits bits)
{
    return for_each(stream, SAMPLED_STEPS, [=] __device__(int64_t step) {
        uint64_t target = index[step];
        if (atomicOr(bits.words + target / 32, 1U << target % 32) >> target % 32 & 1)
            *bits.sample_repeats() = 1;
    });
}

// The count is -1 if the sample had duplicates, and so nothing was written.
ad_status count_targets(Stream &stream, TargetBits bits, int64_t *count)
{
    int64_t threads = bits.size / TargetBits::THREAD_WORDS, *reported = stream.results;
    AD_TRY(for_each(stream, threads, [=] __device__(int64_t thread) {
        int sum = 0;
        for (int w = 0; w < TargetBits::THREAD_WORDS; w++)
            sum += __popc(bits.words[w * threads + thread]);
        sum = warp_reduce(sum, [](int a, int b) { return a + b; });
        if (lane_id() == 0)
            atomicAdd(bits.words + bits.size, sum);
    }));
    AD_TRY(for_each(stream, 1, [=] __device__(int64_t) {
        *reported = *bits.sample_repeats() ? int64_t{-1} : bits.words[bits.size];
    }));
    AD_TRY(stream.wait());
    *count = *reported;
    return AD_OK;
}

template <class Unit>
__global__ void __launch_bounds__(BLOCK)
    scatter_units(Slice slice, Unit *__restrict__ x, DeviceSelection to, RowTiling<Unit> tiling,
                  AllWinners winners, const Unit *__restrict__ values, Unit value)
{
    constexpr int BATCH = RowTiling<Unit>::BATCH;
    constexpr int64_t LOST = -1;
    __shared__ int64_t row_targets[RowTiling<Unit>::TILE], row_values[RowTiling<Unit>::TILE];
    if (winners.is_called_off && __ldg(winners.is_called_off))
        return;
    typename RowTiling<Unit>::Tile tile(tiling, slice);

    for (int row = threadIdx.x; row < tile.rows(); row += BLOCK) {
        int64_t target = to.base, source = 0;
        bool wins = true;
        to.unravel(tile.first_row + row, to.rank - 1, [&](int axis, int64_t step) {
            target += to.offset(axis, step);
            source += step * to.axes[axis].value_stride;
            wins &= winners.of[axis].wins(to.axes[axis].index, step);
        });
        row_targets[row] = target;
        row_values[row] = wins ? source : LOST;
    }
    __syncthreads();

    const ad_selector &last = tiling.last;
    Unit units[BATCH];
#pragma unroll
    for (int b = 0; b < BATCH; b++) {
        int k = tile.unit_of(b), row = tile.row_of(k);
        int64_t source = max(row_values[row], int64_t{0});
        units[b] = values ? values[source + tile.column_of(k, row) * last.value_stride] : value;
    }
#pragma unroll
    for (int b = 0; b < BATCH; b++) {
        int k = b * BLOCK + threadIdx.x, row = tile.row_of(k);
        if (k >= tile.length || row_values[row] == LOST)
            continue;
        int64_t step = tile.column_of(k, row);
        if (winners.last.wins(last.index, step))
            x[row_targets[row] + (last.index ? last.index[step] : step) * last.stride] = units[b];
    }
}

template <class Unit>
ad_status write_winners(Stream &stream, Unit *x, const ad_selection &to, const AllWinners &winners,
                        const Unit *values, Unit value)
{
    RowTiling<Unit> tiling(to);
    return launch_in_slices(stream, scatter_units<Unit>, tiling.grid(), x, DeviceSelection(to),
                            tiling, winners, values, value);
}

template <class Unit>
ad_status write_then_check(Stream &stream, Unit *x, const ad_selection &to, const Unit *values)
{
    const ad_selector &axis = to.axes[0];
    AllWinners every_step, repeated;
    Winners &table = repeated.on(to, 0);
    TargetBits bits;
    AD_TRY(bits.create(stream, axis.extent));
    AD_TRY(allocate_slots(stream, axis, table));
    AD_TRY(sample_targets(stream, axis.index, bits));
    every_step.on(to, 0).written = bits.words;
    every_step.is_called_off = bits.sample_repeats();
    AD_TRY(write_winners(stream, x, to, every_step, values, {}));

    int64_t targets;
    AD_TRY(count_targets(stream, bits, &targets));
    if (targets == axis.count)
        return AD_OK;
    table.written = targets < 0 ? nullptr : bits.words;
    AD_TRY(find_winners(stream, axis, table));
    return write_winners(stream, x, to, repeated, values, {});
}

// Every part has its scratch before any is written, so running out of memory changes nothing.
template <class Unit>
ad_status run(Stream &stream, Unit *x, ad_selection to, const Unit *values, Unit value)
{
    ad_selection earlier = to;
    const Unit *earlier_values = values;
    bool has_earlier = false;
    AllWinners winners;
    for (int i = 0; i < to.rank; i++) {
        ad_selector &axis = to.axes[i];
        if (axis.index && axis.count > MAX_STEPS && !has_earlier) {
            has_earlier = true;
            int64_t skipped = earlier.axes[i].count = axis.count - MAX_STEPS;
            axis.count = MAX_STEPS;
            axis.index += skipped;
            values += skipped * axis.value_stride;
        }
        if (can_repeat(axis)) {
            AD_TRY(allocate_slots(stream, axis, winners.on(to, i)));
            AD_TRY(find_winners(stream, axis, winners.on(to, i)));
        }
    }
    if (has_earlier)
        AD_TRY(run(stream, x, earlier, earlier_values, value));
    return write_winners(stream, x, to, winners, values, value);
}

} // namespace

ad_status ad_cuda_scatter(ad_stream *base, ad_scatter_job *job)
{
    Stream &stream = Stream::of(base);
    ad_selection to = job->to;
    int width = ad_dtype_width(job->x.dtype), unit_bytes = widen_selection(to, width, job->values);
    return with_unit(unit_bytes, [&](auto unit) {
        using Unit = decltype(unit);
        auto *x = static_cast<Unit *>(job->x.data);
        auto *values = static_cast<const Unit *>(job->values);
        return may_write_first(to)
                   ? write_then_check(stream, x, to, values)
                   : run(stream, x, to, values, repeat_item<Unit>(job->value, width));
    });
}
