// Cuts lists into tiles of equal work, whatever their lengths (the merge path).
//
// Walk through the items in order, and through each list's end after its last item. An item is
// one unit of work and an end is `list_weight` units. A tile is `tile_units` of that walk, so
// neither a huge list nor a million empty ones can overload it. The weight divides the units.
#pragma once

#include "kernels/cuda/device/error_flag.cuh"
#include "kernels/jobs.h"
#include "proto/error.h"

namespace arrayd
{

struct Stream;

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
struct Cut {
    int64_t item, list;
};

// The items and the list ends between two cuts.
struct alignas(16) Tile {
    Cut from;
    int items, lists;
    int reach; // how many tiles back its first list starts
    // A reduction that fills a plan notes here if the lists end at equal steps, so that later ones
    // need not read their offsets. The step is otherwise 0.
    uint16_t first_end, step;
};

// The offsets need not have been checked. Whatever they hold, a tile keeps within its units, the
// offsets and the content; a tile that would not is left empty, and raises the error flag.
struct Partition {
    Boundaries lists;
    int64_t content_length;
    int tile_units, list_weight;
    int64_t *ends = nullptr; // if given, receives the first and last offsets

    ErrorFlag error_flag{};
    int64_t tile_count = 1;
    Tile *tiles = nullptr; // null if there is only one, which needs no search

    // The lists hold at most `items`; any spare tiles are empty.
    int64_t count_tiles(int64_t items) const
    {
        return ad_max(1, ad_ceil_div(items + lists.count * list_weight, tile_units));
    }

    // Puts the tiles in the plan, or finds them there; without one, in scratch.
    ad_status find_tiles(Stream &stream, int64_t items, const ad_plan &plan = {});

    __device__ Tile between(Cut from, Cut to) const
    {
        int64_t list_count = to.list - from.list;
        if (from.item >= 0 && from.item <= to.item && to.item <= content_length &&
            to.item - from.item <= tile_units && from.list <= to.list &&
            to.item - from.item + list_count * list_weight < tile_units + list_weight) {
            return {from, static_cast<int>(to.item - from.item), static_cast<int>(list_count)};
        }
        error_flag.raise(0);
        return {};
    }

    __device__ void report_ends() const
    {
        if (ends && blockIdx.x == 0 && threadIdx.x < 2)
            ends[threadIdx.x] = lists[threadIdx.x * lists.count];
    }

    __device__ Tile tile_at(int64_t number) const
    {
        if (tiles)
            return tiles[number];
        report_ends();
        return between({lists[0], 0}, {lists[lists.count], lists.count});
    }
};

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
