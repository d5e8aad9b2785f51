// Walks an N-d selection. A block takes a run of consecutive units, works out once where each of
// its rows starts, and then needs one short division for each unit.
#pragma once

#include "kernels/cuda/device/divider.cuh"
#include "kernels/cuda/device/units.cuh"
#include "kernels/cuda/runtime/launch.cuh"

namespace arrayd
{

// Restates a selection of items in the widest units that it is made of, and gives their width.
// Value strides count only `with_values`.
inline int widen_selection(ad_selection &selection, int width, bool with_values)
{
    for (int i = 0; i < selection.rank && !with_values; i++)
        selection.axes[i].value_stride = 0;
    selection = ad_selection_simplify(&selection);
    ad_selector &last = selection.axes[selection.rank - 1];
    if (last.index || last.stride != 1 || last.value_stride != with_values)
        return width;

    int64_t multiples = selection.base | last.count;
    for (int i = 0; i < selection.rank - 1; i++)
        multiples |= selection.axes[i].stride | selection.axes[i].value_stride;
    int items = unit_width(multiples % AD_ALIGNMENT * width) / width;
    selection.base /= items;
    last.count /= items;
    for (int i = 0; i < selection.rank - 1; i++) {
        selection.axes[i].stride /= items;
        selection.axes[i].value_stride /= items;
    }
    selection = ad_selection_simplify(&selection);
    return items * width;
}

// A selection, ready for a kernel.
struct DeviceSelection {
    int rank, unused = 0;
    int64_t base;
    ad_selector axes[AD_MAX_RANK] = {};
    Divider<int64_t> counts[AD_MAX_RANK];

    explicit DeviceSelection(const ad_selection &selection)
        : rank(selection.rank), base(selection.base)
    {
        for (int i = 0; i < rank; i++) {
            axes[i] = selection.axes[i];
            counts[i] = Divider<int64_t>(axes[i].count);
        }
    }

    __device__ int64_t offset(int axis, int64_t step) const
    {
        return (axes[axis].index ? __ldg(axes[axis].index + step) : step) * axes[axis].stride;
    }

    // Calls visit(axis, step) for each of the first `leading` axes of their flat position `row`.
    template <class Visit>
    __device__ void unravel(int64_t row, int leading, Visit visit) const
    {
#pragma unroll
        for (int axis = AD_MAX_RANK - 2; axis >= 0; axis--) {
            if (axis < leading)
                visit(axis, axis == 0 ? row : counts[axis].split(row));
        }
    }
};

template <class Unit>
struct RowTiling {
    static constexpr int BATCH = UNIT_BATCH<Unit>;
    static constexpr int TILE = BLOCK * BATCH;

    int64_t units;
    ad_selector last;
    Divider<int64_t> row_units;
    Divider<int> tile_row_units; // at most TILE
    int unused = 0;

    RowTiling(int64_t all_units, ad_selector row)
        : units(all_units), last(row), row_units(last.count),
          tile_row_units(ad_min(last.count, TILE))
    {
    }

    explicit RowTiling(const ad_selection &selection)
        : RowTiling(ad_selection_length(&selection), selection.axes[selection.rank - 1])
    {
    }

    Grid grid() const { return Grid{ad_ceil_div(units, TILE)}.weighing(SCATTERED_WORK); }

    // The block's share. Its unit k lies in row `first_row` + row_of(k).
    struct Tile {
        const RowTiling &tiling;
        int64_t first_unit, first_row, first_column;
        int length, lead;

        __device__ Tile(const RowTiling &all, Slice slice)
            : tiling(all), first_unit(slice.block() * TILE), first_row(first_unit),
              first_column(all.row_units.split(first_row)),
              length(min(all.units - first_unit, int64_t{TILE})),
              lead(max(all.tile_row_units.divisor - (all.last.count - first_column), int64_t{0}))
        {
        }

        // The thread's b-th unit; past the end, the last one again.
        __device__ int unit_of(int b) const
        {
            return min(b * BLOCK + int(threadIdx.x), length - 1);
        }

        __device__ int row_of(int k) const { return tiling.tile_row_units.quotient(k + lead); }
        __device__ int rows() const { return row_of(length - 1) + 1; }

        __device__ int64_t column_of(int k, int row) const
        {
            return row == 0 ? first_column + k : k + lead - row * tiling.tile_row_units.divisor;
        }

        __device__ void store(Unit *dense, const Unit (&units)[BATCH]) const
        {
            dense += first_unit + threadIdx.x;
#pragma unroll
            for (int b = 0; b < BATCH; b++) {
                if (b * BLOCK + threadIdx.x < length)
                    dense[b * BLOCK] = units[b];
            }
        }
    };
};

// These are too large for without_padding(), so they must have none.
static_assert(std::has_unique_object_representations_v<DeviceSelection> &&
              std::has_unique_object_representations_v<RowTiling<uint4>>);

// Sets `done`, and does nothing unless the selection of units is a transposition.
ad_status try_transpose(Stream &stream, const void *x, const ad_selection &from, int width,
                        void *out, bool *done);

} // namespace arrayd
