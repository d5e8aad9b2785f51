/* Sharing lists between threads by their items, so that no shape of list unbalances the work.
 *
 * Each item and each end of a list is one step, and a piece is AD_GRAIN steps. A long list is cut
 * between pieces, at places that depend only on the offsets. */
#pragma once

#include "kernels/cpu/runtime/cpu.h"

/* Lists, or the equally long rows of an array. */
typedef struct {
    ad_lists lists; /* without offsets for rows */
    int64_t row_length;
} ad_lines;

typedef struct {
    int64_t line, item;
} ad_cut;

/* The lines from.line to to.line - 1 end in it. Line to.line, if there is one, goes on. */
typedef struct {
    const ad_lines *lines;
    int64_t number;
    ad_cut from, to;
    const ad_stream *stream; /* only in ad_cpu_for_pieces, to ask whether it is cancelled */
} ad_piece;

enum { AD_LINE_BATCH = 256 };

/* The part of a piece that lies in line `line + i` is bounds[i]..bounds[i + 1] - 1. */
typedef struct {
    int64_t line, count;
    int64_t bounds[AD_LINE_BATCH + 1];
} ad_line_batch;

static inline ad_lines ad_lines_of_lists(ad_lists lists)
{
    lists.last = lists.offsets[lists.count]; /* the job's may be only an upper bound */
    return (ad_lines){.lists = lists};
}

static inline ad_lines ad_lines_of_rows(ad_axis axis)
{
    return (ad_lines){{.count = axis.outer, .last = axis.outer * axis.length}, axis.length};
}

static inline int64_t ad_line_start(const ad_lines *lines, int64_t line)
{
    return lines->lists.offsets ? lines->lists.offsets[line] : line * lines->row_length;
}

int64_t ad_piece_count(const ad_lines *);
ad_piece ad_piece_at(const ad_lines *, int64_t number);

typedef void ad_piece_work(void *context, const ad_piece *);

AD_MUST_CHECK ad_status ad_cpu_for_pieces(ad_stream *, const ad_lines *, ad_piece_work *,
                                          void *context);

/* Steps through a piece's lines. `batch->count` must be 0 for the first call. */
bool ad_next_batch(const ad_piece *, ad_line_batch *batch);

/* Writes first, first + step, ... to out[begin..end-1]. Where there is room below `limit`, it
 * writes whole bursts and lets the next run overwrite the excess, because the length of a short
 * run cannot be predicted. */
AD_INLINE void ad_write_run(int64_t *out, int64_t begin, int64_t end, int64_t limit, uint64_t first,
                            uint64_t step)
{
    enum { BURST = 8 };
    if (limit - end < BURST) {
        for (int64_t at = begin; at < end; at++, first += step)
            out[at] = (int64_t)first;
        return;
    }
    do {
#pragma GCC unroll 1
        for (int i = 0; i < BURST; i++)
            out[begin + i] = (int64_t)(first + i * step);
        begin += BURST;
        first += BURST * step;
    } while (begin < end);
}

enum { AD_SHORT_LINE = 16 };

/* A batch's lines, with those of equal length together and all the longer ones last. Taken in
 * this order, the loops over short lines end where the processor predicts that they will. Empty
 * lines are counted, but need not be listed. */
typedef struct {
    int counts[AD_SHORT_LINE + 1];
    uint8_t lines[AD_SHORT_LINE + 1][AD_LINE_BATCH];
} ad_by_length;

/* Of 1 to AD_LINE_BATCH lines. */
void ad_group_by_length(const int64_t *bounds, int64_t count, ad_by_length *);
