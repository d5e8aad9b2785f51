#include "kernels/cpu/lists/lines.h"

#include <string.h>

static int64_t step_count(const ad_lines *lines)
{
    return lines->lists.last - lines->lists.first + lines->lists.count;
}

static ad_cut cut_after(const ad_lines *lines, int64_t steps)
{
    int64_t first = lines->lists.first, low = 0, high = lines->lists.count;
    while (low < high) {
        int64_t middle = high - (high - low) / 2;
        if (ad_line_start(lines, middle) - first + middle <= steps)
            low = middle;
        else
            high = middle - 1;
    }
    return (ad_cut){low, first + (steps - low)};
}

int64_t ad_piece_count(const ad_lines *lines)
{
    return ad_ceil_div(step_count(lines), AD_GRAIN);
}

ad_piece ad_piece_at(const ad_lines *lines, int64_t number)
{
    int64_t begin = number * AD_GRAIN, end = ad_min(begin + AD_GRAIN, step_count(lines));
    return (ad_piece){lines, number, cut_after(lines, begin), cut_after(lines, end), NULL};
}

typedef struct {
    const ad_lines *lines;
    ad_piece_work *work;
    void *context;
} loop;

static void run_piece(void *context, ad_chunk chunk)
{
    const loop *l = context;
    ad_piece piece = ad_piece_at(l->lines, chunk.number);
    piece.stream = chunk.stream;
    l->work(l->context, &piece);
}

ad_status ad_cpu_for_pieces(ad_stream *stream, const ad_lines *lines, ad_piece_work *work,
                            void *context)
{
    return ad_cpu_for(stream, step_count(lines), AD_GRAIN, run_piece,
                      &(loop){lines, work, context});
}

bool ad_next_batch(const ad_piece *piece, ad_line_batch *batch)
{
    ad_lines lines = *piece->lines;
    int64_t line = batch->count ? batch->line + batch->count : piece->from.line;
    int64_t count = ad_min(AD_LINE_BATCH, ad_min(piece->to.line + 1, lines.lists.count) - line);
    if (count == 0)
        return false;
    batch->line = line;
    batch->count = count;
    if (lines.lists.offsets) {
        memcpy(batch->bounds, lines.lists.offsets + line, (count + 1) * sizeof *batch->bounds);
        ad_prefetch(lines.lists.offsets + line, sizeof batch->bounds, sizeof batch->bounds);
    } else {
        for (int64_t i = 0; i <= count; i++)
            batch->bounds[i] = ad_line_start(&lines, line + i);
    }
    batch->bounds[0] = ad_max(batch->bounds[0], piece->from.item);
    batch->bounds[count] = ad_min(batch->bounds[count], piece->to.item);
    return true;
}

AD_VECTORISED static int64_t count_as_long(const int64_t *bounds, int64_t count, int64_t length)
{
    int64_t found = 0;
    for (int64_t i = 0; i < count; i++)
        found += bounds[i + 1] - bounds[i] == length;
    return found;
}

AD_INLINE void add_line(ad_by_length *groups, const int64_t *bounds, int64_t line)
{
    int64_t length = ad_min(bounds[line + 1] - bounds[line], AD_SHORT_LINE);
    groups->lines[length][groups->counts[length]++] = (uint8_t)line;
}

void ad_group_by_length(const int64_t *bounds, int64_t count, ad_by_length *groups)
{
    _Static_assert(AD_LINE_BATCH - 1 <= UINT8_MAX, "a line's number must fit a byte");
    memset(groups->counts, 0, sizeof groups->counts);
    /* The rows of an array, for one, need no counter bumped for each. */
    if (bounds[count] - bounds[0] == count * (bounds[1] - bounds[0]) &&
        count_as_long(bounds, count, bounds[1] - bounds[0]) == count) {
        int64_t length = ad_min(bounds[1] - bounds[0], AD_SHORT_LINE);
        for (int64_t i = 0; i < count; i++)
            groups->lines[length][i] = (uint8_t)i;
        groups->counts[length] = (int)count;
        return;
    }
    if (count_as_long(bounds, count, 0) * 2 < count) {
        for (int64_t i = 0; i < count; i++)
            add_line(groups, bounds, i);
        return;
    }
    /* Each of many empty lines would wait for the one before it to bump their counter. */
    uint8_t filled[AD_LINE_BATCH] = {0};
    int64_t found = 0;
    for (int64_t i = 0; i < count; i++) {
        filled[found] = (uint8_t)i;
        found += bounds[i + 1] != bounds[i];
    }
    for (int64_t i = 0; i < found; i++)
        add_line(groups, bounds, filled[i]);
    groups->counts[0] = (int)(count - found);
}
