// Running sums, products, minima and maxima, along an axis or within lists.
#include "kernels/cuda/device/folds.cuh"
#include "kernels/cuda/lists/lists.cuh"
#include "kernels/cuda/scan/scan_tiles.cuh"

using namespace arrayd;

namespace
{

// With fewer columns than this, a thread for each leaves memory idle, and transposing is faster.
constexpr int64_t ENOUGH_COLUMNS = 1 << 15;
constexpr int COLUMN_BATCH = 16;

template <class T, class Operator>
struct Arithmetic {
    using In = T;
    using Out = std::conditional_t<is_float<T>, T, uint64_t>;
    using State = std::conditional_t<is_float<T>, double, uint64_t>;
    Signedness signedness;
    HalfFormat format;

    explicit Arithmetic(ad_dtype dtype) : signedness(dtype), format(dtype) {}

    __device__ static State identity() { return Operator::NEUTRAL; }
    __device__ static State join(State a, State b) { return Operator{}(a, b); }
    __device__ Out result(State state) const { return format.narrow<Out>(state); }

    __device__ State state_of(In item) const
    {
        if constexpr (is_float<T>)
            return format.widen(item);
        else
            return signedness.extend<State>(item);
    }
};

template <class T>
struct Extreme {
    using In = T;
    using Out = T;
    using State = KeyOf<T>;
    OrderKey<T> key_of;
    State last_key;

    Extreme(ad_dtype dtype, bool is_max)
        : key_of(dtype, {is_max, true, false}), last_key(key_of(last_in_order<T>(dtype, is_max)))
    {
    }

    __device__ State identity() const { return last_key; }
    __device__ static State join(State a, State b) { return min(a, b); }
    __device__ Out result(State state) const { return key_of.value(state); }
    __device__ State state_of(In item) const { return key_of(item); }
};

template <class Monoid>
struct ArrayScanner : Monoid {
    using typename Monoid::In;
    using typename Monoid::Out;
    // As many as fit in a block's shared memory.
    static constexpr int THREADS = sizeof(In) == sizeof(Out) ? 384 : BLOCK;
    static constexpr bool IN_LISTS = true;
    const In *x;
    Out *out;

    __device__ void stage(Staging &staging, In *to, int64_t first, int count) const
    {
        staging.copy(to, x + first, padded_bytes<In>(count));
    }

    __device__ void fetch_ahead(int64_t first, int count) const { prefetch(x + first, count); }

    __device__ void finish(typename Monoid::State) const {}
};

template <class Scanner>
ad_status scan_columns(Stream &stream, Scanner scanner, ad_axis axis, bool exclusive)
{
    return for_each(stream, axis.outer * axis.inner, [=] __device__(int64_t column) {
        int64_t at = column / axis.inner * axis.length * axis.inner + column % axis.inner;
        auto state = scanner.identity();
        for (int64_t left = axis.length; left > 0; left -= COLUMN_BATCH) {
            int count = min(left, int64_t{COLUMN_BATCH});
            typename Scanner::In items[COLUMN_BATCH];
#pragma unroll
            for (int k = 0; k < COLUMN_BATCH; k++)
                items[k] = __ldg(scanner.x + at + min(k, count - 1) * axis.inner);
#pragma unroll
            for (int k = 0; k < COLUMN_BATCH && k < count; k++, at += axis.inner) {
                auto with_item = scanner.join(state, scanner.state_of(items[k]));
                scanner.out[at] = scanner.result(exclusive ? state : with_item);
                state = with_item;
            }
        }
    });
}

template <class Monoid>
ad_status run(Stream &stream, Monoid monoid, const ad_scan_job &job)
{
    ArrayScanner<Monoid> scanner{monoid, static_cast<const typename Monoid::In *>(job.x.data),
                                 static_cast<typename Monoid::Out *>(job.out)};
    if (!job.lists.offsets && job.axis.inner > 1)
        return scan_columns(stream, scanner, job.axis, job.exclusive);

    Boundaries lists = lists_or_rows(job.lists, job.axis);
    uint32_t *head_bits = nullptr;
    if (lists.count > 1)
        AD_TRY(find_head_bits(stream, lists, job.x.length, job.x.length / 32 + 1, &head_bits));
    return scan(stream, scanner, job.x.length, head_bits, job.exclusive);
}

// Turns [outer][length][inner] into [outer][inner][length].
ad_status swap_axes(Stream &stream, ad_span x, ad_axis axis, void *out)
{
    ad_gather_job job{x, {3, 0}, out};
    job.from.axes[0] = {axis.outer, axis.length * axis.inner};
    job.from.axes[1] = {axis.inner, 1};
    job.from.axes[2] = {axis.length, axis.inner};
    return ad_cuda_gather(&stream, &job);
}

ad_status scan_transposed(Stream &stream, const ad_scan_job &job)
{
    const ad_axis &axis = job.axis;
    ad_dtype out_dtype = ad_reduced_dtype(job.op, job.x.dtype);
    ad_scan_job rows = job;
    rows.axis = {axis.outer * axis.inner, axis.length, 1};
    AD_TRY(ad_scratch(&stream, job.x.length, ad_dtype_width(job.x.dtype), &rows.x.data));
    AD_TRY(ad_scratch(&stream, job.x.length, ad_dtype_width(out_dtype), &rows.out));
    AD_TRY(swap_axes(stream, job.x, axis, rows.x.data));
    AD_TRY(ad_cuda_scan(&stream, &rows));
    return swap_axes(stream, {rows.out, job.x.length, out_dtype},
                     {axis.outer, axis.inner, axis.length}, job.out);
}

} // namespace

ad_status ad_cuda_scan(ad_stream *base, ad_scan_job *job)
{
    Stream &stream = Stream::of(base);
    const ad_axis &axis = job->axis;
    ad_dtype dtype = job->x.dtype;
    if (job->x.length == 0)
        return AD_OK;
    if (!job->lists.offsets && axis.inner > 1 && axis.outer * axis.inner < ENOUGH_COLUMNS &&
        axis.length > 8 * COLUMN_BATCH) {
        return scan_transposed(stream, *job);
    }
    return with_item(dtype, [&](auto item) {
        using T = decltype(item);
        if (job->op == AD_SUM)
            return run(stream, Arithmetic<T, Add>(dtype), *job);
        if (job->op == AD_PROD)
            return run(stream, Arithmetic<T, Multiply>(dtype), *job);
        return run(stream, Extreme<T>(dtype, job->op == AD_MAX), *job);
    });
}
