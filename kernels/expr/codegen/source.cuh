// An expression as the loader of another kernel (cuda/device/loader.cuh). It follows the generated
// text, which gives the constants of kernel_plan.h, compute() and for_each_input().
//
// Its first output is the items, as any type T of their width. A second one is their mask.
#include "kernels/cuda/index/marks.cuh"
#include "kernels/cuda/reduce/column_slabs.cuh"
#include "kernels/cuda/reduce/count_bins.cuh"
#include "kernels/cuda/reduce/reduce_tile.cuh"
#include "kernels/cuda/reduce/row_slabs.cuh"

namespace arrayd
{

// What compute() works on: COUNT packs of SIZE items, each of which can be read.
template <class T, int SIZE, int COUNT>
struct SourceThread : Frame {
    enum { ITEMS = SIZE * COUNT };
    ad_u64 end; // of the items that count
    ad_u64 firsts[COUNT];
    Pack<T, SIZE> packs[COUNT];
    Pack<uint8_t, SIZE> masks[COUNT];

    AD_METHOD ad_u64 position(int item) const { return firsts[item / SIZE] + item % SIZE; }
    AD_METHOD bool is_real(int item) const { return position(item) < end; }

    template <class Input>
    AD_METHOD void load(int slot, Input *items) const
    {
#pragma unroll
        for (int pack = 0; pack < COUNT; pack++)
            load_pack<SIZE>(items + pack * SIZE, input<Input>(slot) + firsts[pack]);
    }

    template <int SLOT, class Output>
    AD_METHOD void store(const Output *items)
    {
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            if constexpr (SLOT == 0)
                packs[i / SIZE][i % SIZE] = bit_cast<T>(items[i]);
            masks[i / SIZE][i % SIZE] = SLOT == 0 || items[i];
        }
    }
};

struct Source {
    static constexpr int ITEMS = PACK * PACKS, RESIDENT = RESIDENT_WANTED;
    static constexpr bool CAN_FAIL = ::CAN_FAIL;
    ad_u64 words[WORDS];

    // Computes the item at position_of(k), for each k.
    template <class T, int COUNT, class PositionOf>
    AD_METHOD void pick(T (&items)[COUNT], PositionOf position_of) const
    {
        SourceThread<T, 1, COUNT> thread{frame_of(words)};
        thread.end = thread.size();
#pragma unroll
        for (int k = 0; k < COUNT; k++)
            thread.firsts[k] = position_of(k);
        compute(thread);
#pragma unroll
        for (int k = 0; k < COUNT; k++)
            items[k] = thread.packs[k][0];
    }

    // TEAM threads compute `length` items from `first`, which is a multiple of 16 bytes of T. Each
    // calls use(at, items, masks) for its packs, where `at` counts from `first`. The last pack may
    // end in garbage.
    template <class T, int TEAM, class Use>
    AD_METHOD void for_each_pack(int64_t first, int length, Use use) const
    {
        SourceThread<T, PACK, PACKS> thread{frame_of(words)};
        thread.end = min(thread.size(), static_cast<ad_u64>(first + length));
#pragma unroll 1
        for (int at = threadIdx.x % TEAM * PACK; at < length; at += TEAM * ITEMS) {
#pragma unroll
            for (int pack = 0; pack < PACKS; pack++)
                thread.firsts[pack] = first + min(at + pack * TEAM * PACK, (length - 1) & -PACK);
            compute(thread);
#pragma unroll
            for (int pack = 0; pack < PACKS; pack++) {
                if (at + pack * TEAM * PACK < length)
                    use(at + pack * TEAM * PACK, thread.packs[pack], thread.masks[pack]);
            }
        }
    }

    // The prefetching warp fetches a block's first two rounds of for_each_pack. More would be
    // evicted before their use.
    AD_METHOD void prefetch_inputs(int64_t first, int length) const
    {
        length = min(length, 2 * BLOCK * ITEMS);
        for_each_input(frame_of(words), [=](auto *input) { prefetch(input + first, length); });
    }
};

} // namespace arrayd
