// Cuts lists into tiles of equal work, whatever their lengths (the merge path).
//
// Walk through the items in order, and through each list's end after its last item. An item is
// one unit of work and an end is `list_weight` units. A tile is `tile_units` of that walk, so
// neither a huge list nor a million empty ones can overload it.
#pragma once

#include "kernels/cuda/launch.cuh"

namespace arrayd
{

// The offsets of `count` lists: stored ones, or, if `offsets` is null, those of equal rows.
struct Boundaries {
    const int64_t *offsets;
    int64_t count;
    int64_t row_length = 0;

    __device__ int64_t operator[](int64_t i) const
    {
        return offsets ? __ldg(offsets + i) : i * row_length;
    }
};

// What a scan or a sort works within.
inline Boundaries lists_or_rows(const ad_lists &lists, const ad_axis &axis)
{
    if (lists.offsets)
        return {lists.offsets, lists.count};
    return {nullptr, axis.outer, axis.length};
}

// A point of the walk: the first item and the first list end that are still to come.
struct alignas(16) Cut {
    int64_t item, list;
};

struct Partition {
    Boundaries lists;
    int tile_units, list_weight;
    int64_t tiles = 1;
    Cut *cuts = nullptr; // tiles + 1 of them; null for one tile, which then needs no search

    // Tile t runs from cut t to cut t + 1. The cuts of bad offsets are garbage.
    __device__ Cut cut(int64_t t) const
    {
        if (cuts)
            return cuts[t];
        int64_t list = t == 0 ? 0 : lists.count;
        return {lists[list], list};
    }

    // The tile that holds the start of a list.
    __device__ int64_t first_tile_of(int64_t list) const
    {
        return (lists[list] - lists[0] + list * list_weight) / tile_units;
    }
};

// Fills in `tiles` and `cuts`. The lists hold at most `items`; any spare tiles are empty.
ad_status find_cuts(Stream &stream, Partition &partition, int64_t items);

// The first index in low..high-1 that `is_before` does not hold for, or else `high`.
template <class Index, class Predicate>
__device__ Index partition_point(Index low, Index high, Predicate is_before)
{
    while (low < high) {
        Index middle = low + (high - low) / 2;
        if (is_before(middle))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

} // namespace arrayd
