// A thread's share of a long line: items a fixed step apart.
#pragma once

#include "kernels/cuda/device/loader.cuh"
#include "kernels/cuda/reduce/reducers.cuh"

namespace arrayd
{

constexpr int STRIDED_BATCH = 8; // loads in flight for each thread

// A float32 sum of this many, batch by batch, stays accurate.
constexpr int MAX_STRIDED = 256;

// Reduces the totals that another pass left.
template <class F>
struct Totals {
    using Fold = F;
    using Item = typename Fold::Total;
    using Part = Item;
    Fold fold;

    __device__ static Part lift(Item item, int) { return item; }
    __device__ static Part join(Part a, Part b) { return Fold::merge(a, b); }
    __device__ static Part widen(Part part, Extent) { return part; }
};

template <class Reducer>
constexpr bool is_totals = std::is_same_v<Reducer, Totals<typename Reducer::Fold>>;

// A source's items from some position on, which can stand where a pointer does.
template <class Loader>
struct Shifted {
    const Loader &source;
    int64_t origin;
};

template <class Loader>
__device__ auto items_from(const Loader &x, int64_t origin)
{
    if constexpr (is_source<Loader>)
        return Shifted<Loader>{x, origin};
    else
        return x + origin;
}

// Past `count`, these load the last item again.
template <int BATCH, class Item, class Step>
__device__ void load_batch(const Item *x, Step step, int first, int count, Item (&items)[BATCH])
{
    x += first * step;
#pragma unroll
    for (int k = 0; k < BATCH; k++, x += k < count ? step : 0)
        items[k] = *x;
}

template <int BATCH, class Loader, class Item, class Step>
__device__ void load_batch(Shifted<Loader> x, Step step, int first, int count, Item (&items)[BATCH])
{
    int64_t origin = x.origin + first * step;
    x.source.pick(items, [=](int k) { return origin + min(k, count - 1) * step; });
}

// Items first..first+count-1, where 0 < count <= BATCH.
template <int BATCH, class Reducer, class Items, class Step>
__device__ auto reduce_batch(const Reducer &reducer, Items x, Step step, int first, int count)
{
    typename Reducer::Item items[BATCH];
    load_batch(x, step, first, count, items);
    auto part = reducer.lift(items[0], first);
#pragma unroll
    for (int k = 1; k < BATCH; k++) {
        if (k < count)
            part = reducer.join(part, reducer.lift(items[k], first + k));
    }
    return part;
}

// `count` is from 1 to MAX_STRIDED.
template <class Reducer, class Items, class Step>
__device__ auto reduce_strided(const Reducer &reducer, Items x, Step step, int count)
{
    typename Reducer::Part part{};
    int done = 0;
#pragma unroll 1
    for (; done + STRIDED_BATCH <= count; done += STRIDED_BATCH) {
        auto next = reduce_batch<STRIDED_BATCH>(reducer, x, step, done, STRIDED_BATCH);
        part = done == 0 ? next : reducer.join(part, next);
    }
#pragma unroll 1
    for (; done < count; done += STRIDED_BATCH / 2) {
        auto next = reduce_batch<STRIDED_BATCH / 2>(reducer, x, step, done, count - done);
        part = done == 0 ? next : reducer.join(part, next);
    }
    return part;
}

} // namespace arrayd
