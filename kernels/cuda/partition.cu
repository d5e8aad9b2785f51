#include "kernels/cuda/partition.cuh"

namespace arrayd
{
namespace
{

// The offsets may be anything, so the arithmetic is unsigned and the search always ends.
__device__ Cut search_cut(const Partition &partition, int64_t tile)
{
    const Boundaries &lists = partition.lists;
    uint64_t first = lists[0], last = lists[lists.count];
    uint64_t weight = partition.list_weight, walked = tile * partition.tile_units;
    if (tile == 0)
        return {static_cast<int64_t>(first), 0};
    if (tile == partition.tiles || walked >= last - first + weight * lists.count)
        return {static_cast<int64_t>(last), lists.count};

    int64_t list = partition_point(int64_t{0}, lists.count, [&](int64_t i) {
        return lists[i + 1] - first + weight * i < walked;
    });
    // The walk may stop part of the way through the end of the list before.
    return {max(static_cast<int64_t>(first + walked - weight * list), lists[list]), list};
}

} // namespace

ad_status find_cuts(Stream &stream, Partition &partition, int64_t items)
{
    int64_t units = items + partition.lists.count * partition.list_weight;
    if (units <= partition.tile_units)
        return AD_OK;
    partition.tiles = ad_ceil_div(units, partition.tile_units);
    AD_TRY(stream.scratch(partition.tiles + 1, &partition.cuts));
    return for_each(stream, partition.tiles + 1, [partition] __device__(int64_t tile) {
        partition.cuts[tile] = search_cut(partition, tile);
    });
}

} // namespace arrayd
