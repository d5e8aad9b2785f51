// Lists that are short and equally long need no marks and no scan: a thread walks each in order.
// Where lengths vary, lanes would wait for the longest list of their warp, and nothing is gained.
#pragma once

#include "kernels/cuda/reduce/reducers.cuh"

namespace arrayd
{

// Longer lists would start in too few banks of shared memory.
constexpr unsigned SHORT_LIST = 15;

// The lists of a tile that end at equal steps. Places count from the start of its window.
struct EqualLists {
    int count;
    unsigned first_end, step;
    unsigned lead, window; // the tile's items lie between these

    __device__ unsigned end_of(int list) const { return first_end + list * step; }

    __device__ bool are_within(unsigned longest) const
    {
        return count > 0 && max(step, max(first_end - lead, window - end_of(count - 1))) <= longest;
    }

    // The list may be the one that stays open. The window starts at position `origin`.
    template <class Reducer>
    __device__ typename Reducer::Fold::Total total_of(const Reducer &reducer,
                                                      const typename Reducer::Item *items, int list,
                                                      bool is_local, int64_t origin) const
    {
        using Pair = Pack<typename Reducer::Item, 2>;
        unsigned begin = list > 0 ? end_of(list - 1) : lead;
        unsigned end = list < count ? end_of(list) : window;
        if (begin == end)
            return Reducer::Fold::empty();
        auto part = reducer.lift(items[begin], begin);
        unsigned place = begin + 1;
        auto take = [&](auto item) { part = reducer.join(part, reducer.lift(item, place++)); };
        // Pairs halve the conflicts between lanes whose lists start in the same bank.
        if (place % 2 && place < end)
            take(items[place]);
#pragma unroll 1
        while (place + 1 < end) {
            auto pair =
                bit_cast<Pair>(*reinterpret_cast<const typename Pair::Bits *>(items + place));
            take(pair[0]);
            take(pair[1]);
        }
        if (place < end)
            take(items[place]);
        return reducer.widen(part,
                             {is_local ? -int(begin) : origin, static_cast<int>(end - begin)});
    }
};

} // namespace arrayd
