// Kernels that relate each item to the one beside it.
#include "kernels/cuda/device/divider.cuh"
#include "kernels/cuda/device/items.cuh"
#include "kernels/cuda/runtime/launch.cuh"

using namespace arrayd;

namespace
{

// A comparison as the outcomes that make it true. NaN has none, so `ne` is a negated `eq`.
struct Comparison {
    bool less, equal, greater, negated;
    HalfFormat format;

    Comparison(ad_comparison op, ad_dtype dtype)
        : less(op == AD_LT || op == AD_LE), equal(op != AD_LT && op != AD_GT),
          greater(op == AD_GT || op == AD_GE), negated(op == AD_NE), format(dtype)
    {
    }

    template <class T>
    __device__ bool operator()(T left, T right) const
    {
        auto a = format.widen(left), b = format.widen(right);
        return ((less & (a < b)) | (equal & (a == b)) | (greater & (a > b))) != negated;
    }
};

// A thread's consecutive items, and the two beside them. They are two packs, unless of bytes, so
// that most of its instructions go into comparing.
template <class T>
struct Surrounded {
    static constexpr int PACK = Pack<T>::SIZE, PACKS = sizeof(T) == 1 ? 1 : 2, SIZE = PACKS * PACK;
    Pack<T> packs[PACKS];
    T before, after;

    __device__ T operator[](int i) const
    {
        return i < 0 ? before : i == SIZE ? after : packs[i / PACK][i % PACK];
    }
};

template <class T>
ad_status flags(Stream &stream, const ad_flags_job &job)
{
    using Near = Surrounded<T>;
    constexpr int N = Near::SIZE;
    auto *x = static_cast<const T *>(job.x.data);
    int64_t length = job.x.length, last_pack = (length - 1) / Near::PACK * Near::PACK;
    Comparison compare(job.op, job.x.dtype);

    auto load = [=] __device__(int64_t p) {
        Near near;
#pragma unroll
        for (int k = 0; k < Near::PACKS; k++)
            near.packs[k] =
                Pack<T>::load(x, k == 0 ? p * N : min(p * N + k * Near::PACK, last_pack));
        near.before = job.heads ? __ldg(x + max(p * N - 1, int64_t{0})) : T{};
        near.after = job.tails ? __ldg(x + min(p * N + N, length - 1)) : T{};
        return near;
    };
    return load_then_use<2>(
        stream, ad_ceil_div(length, N), load, [=] __device__(int64_t p, const Near &near) {
            Pack<uint8_t, N> heads, tails;
#pragma unroll
            for (int i = 0; i < N; i++) {
                heads[i] = i == 0 ? compare(near[0], near[-1]) : tails[i - 1];
                tails[i] = compare(near[i + 1], near[i]);
            }
            if (p == 0)
                heads[0] = !job.before.given || compare(x[0], bit_cast<T>(job.before.value));
            if (job.heads)
                heads.store(job.heads, p * N, length);
            if (job.tails)
                tails.store(job.tails, p * N, length);
            if (job.tails && p * N + N >= length) {
                job.tails[length - 1] =
                    !job.after.given || compare(bit_cast<T>(job.after.value), x[length - 1]);
            }
        });
}

template <class T>
struct Operands {
    T later, earlier;
};

// Of a 1-D array that is not empty. Each thread writes a pack, from a pack and one item beside it.
template <class T>
ad_status diff_flat(Stream &stream, const ad_diff_job &job)
{
    constexpr int N = Pack<T>::SIZE;
    auto *x = static_cast<const T *>(job.x.data);
    auto *out = static_cast<T *>(job.out);
    T before = bit_cast<T>(job.before.value), after = bit_cast<T>(job.after.value);
    HalfFormat format(job.x.dtype);
    bool looks_back = job.before.given;
    int64_t length = job.x.length, count = length - 1 + job.before.given + job.after.given;

    return for_each(stream, ad_ceil_div(count, N), [=] __device__(int64_t p) {
        int64_t first = p * N, beside = looks_back ? first - 1 : first + N;
        auto pack = Pack<T>::load(x, first < length ? first : 0);
        T neighbour = beside < 0 ? before : beside < length ? __ldg(x + beside) : after;
        int inside = min(length - first, int64_t{N});
        auto item = [&](int i) {
            return i < 0 || i == N ? neighbour : i < inside ? pack[i] : after;
        };
        Pack<T> differences;
#pragma unroll
        for (int i = 0; i < N; i++) {
            T later = looks_back ? item(i) : item(i + 1);
            T earlier = looks_back ? item(i - 1) : item(i);
            differences[i] = format.narrow<T>(format.widen(later) - format.widen(earlier));
        }
        differences.store(out, first, count);
    });
}

template <class T>
ad_status diff(Stream &stream, const ad_diff_job &job)
{
    auto *x = static_cast<const T *>(job.x.data);
    auto *out = static_cast<T *>(job.out);
    T before = bit_cast<T>(job.before.value), after = bit_cast<T>(job.after.value);
    HalfFormat format(job.x.dtype);
    int64_t step = job.axis.inner, slab = job.axis.length * step;
    int64_t lead = job.before.given ? 0 : step;
    Divider<int64_t> out_slab(slab - lead + (job.after.given ? step : 0));

    return load_then_use<8>(
        stream, job.axis.outer * out_slab.divisor,
        [=] __device__(int64_t i) {
            int64_t later = out_slab.split(i) + lead;
            const T *at = x + i * slab + later;
            Operands<T> operands{after, before};
            if (later < slab)
                operands.later = __ldg(at);
            if (later >= step)
                operands.earlier = __ldg(at - step);
            return operands;
        },
        [=] __device__(int64_t i, Operands<T> operands) {
            out[i] =
                format.narrow<T>(format.widen(operands.later) - format.widen(operands.earlier));
        });
}

} // namespace

ad_status ad_cuda_flags(ad_stream *stream, ad_flags_job *job)
{
    return with_dtype(job->x.dtype,
                      [&](auto item) { return flags<decltype(item)>(Stream::of(stream), *job); });
}

ad_status ad_cuda_diff(ad_stream *stream, ad_diff_job *job)
{
    bool is_flat = job->axis.outer == 1 && job->axis.inner == 1 && job->axis.length > 0;
    return with_item(job->x.dtype, [&](auto item) {
        using T = decltype(item);
        return (is_flat ? diff_flat<T> : diff<T>)(Stream::of(stream), *job);
    });
}
