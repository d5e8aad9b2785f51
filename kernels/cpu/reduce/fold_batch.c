/* Folding many lines. A short line cannot fill a vector, so the items of many are first turned
 * into operands together, which leaves one plain operation for each item. */
#include "kernels/cpu/reduce/fold.h"

enum { WINDOW = AD_MOST_READ }; /* items whose operands are held at a time */

typedef enum { ADD_REALS, MULTIPLY_REALS, ADD, MULTIPLY, LEAST, WHERE_LEAST, PACKED } operation;

typedef struct {
    const int64_t *bounds;
    int64_t first, count; /* its first item, and its number of lines */
    ad_by_length groups;
    ad_scalar operands[WINDOW];
    ad_partial *out;
    const char *items;
    int64_t width, ahead; /* in bytes: of an item, and to the next window's */
    int64_t skipped_key;  /* what only a skipped NaN can have, if `skips` */
    bool skips;
} window;

/* `extra` comes out as the count, or as a position in the line. */
AD_INLINE ad_partial fold_operands(const ad_scalar *operands, int64_t count, operation op)
{
    double real = op == ADD_REALS ? 0 + operands[0].f64 : operands[0].f64;
    int64_t whole = operands[0].i64, where = 0;
    for (int64_t i = 1; i < count; i++) {
        if (op == ADD_REALS)
            real += operands[i].f64;
        else if (op == MULTIPLY_REALS)
            real *= operands[i].f64;
        else if (op == ADD || op == MULTIPLY)
            whole = (int64_t)(op == ADD ? whole + operands[i].u64 : whole * operands[i].u64);
        else if (op != WHERE_LEAST)
            whole = ad_min(whole, operands[i].i64);
        else { /* a mask, since a branch here cannot be predicted */
            where = ad_max(where, i & -(int64_t)(operands[i].i64 < whole));
            whole = ad_min(whole, operands[i].i64);
        }
    }
    if (op <= MULTIPLY_REALS)
        return (ad_partial){{.f64 = real}, count};
    return (ad_partial){{.i64 = whole}, op == WHERE_LEAST ? where : count};
}

AD_INLINE ad_partial fold_line(const window *w, int64_t start, int length, operation op)
{
    ad_prefetch(w->items + start * w->width, w->ahead, 1);
    ad_partial p = fold_operands(w->operands + start, length, op);
    if (op == PACKED)
        p = (ad_partial){{.i64 = p.value.i64 >> 32}, (uint32_t)p.value.i64 - start};
    if (op >= WHERE_LEAST)
        p.extra = p.value.i64 == w->skipped_key && w->skips ? -1 : w->first + start + p.extra;
    return p;
}

AD_INLINE void fold_length(const window *restrict w, ad_partial *restrict out, int length,
                           operation op)
{
    int count = w->groups.counts[length];
    if (count == w->count) {
        for (int line = 0; line < count; line++)
            out[line] = fold_line(w, (int64_t)line * length, length, op);
        return;
    }
    for (int i = 0; i < count; i++) {
        int line = w->groups.lines[length][i];
        out[line] = fold_line(w, w->bounds[line] - w->first, length, op);
    }
}

/* Unrolled, so that each length has a loop of its own with no loop inside it. */
AD_INLINE void fold_lengths(const window *w, operation op)
{
#pragma GCC unroll 16
    for (int length = 1; length < AD_SHORT_LINE; length++)
        fold_length(w, w->out, length, op);
}

static void fold_short_lines(const ad_fold *f, const window *w)
{
    bool real = ad_dtype_is_float(f->dtype);
    if (f->kind == AD_FOLD_LEAST)
        fold_lengths(w, LEAST);
    else if (f->kind == AD_FOLD_WHERE_LEAST)
        w->width < 8 ? fold_lengths(w, PACKED) : fold_lengths(w, WHERE_LEAST);
    else if (f->kind == AD_FOLD_PRODUCT)
        real ? fold_lengths(w, MULTIPLY_REALS) : fold_lengths(w, MULTIPLY);
    else if (f->kind == AD_FOLD_MEAN || (f->kind == AD_FOLD_SUM && real))
        fold_lengths(w, ADD_REALS);
    else
        fold_lengths(w, ADD);
}

/* The lines hold no more than WINDOW items. */
static void fold_window(const ad_fold *f, const char *items, const int64_t *bounds, int64_t count,
                        ad_partial *out)
{
    const ad_fold_loops *loops = ad_fold_loops_of(f);
    window w;
    ad_group_by_length(bounds, count, &w.groups);
    int empty = w.groups.counts[0], longer = w.groups.counts[AD_SHORT_LINE];
    ad_partial nothing = f->empty;
    for (int64_t i = 0; i < (empty ? count : 0); i++)
        out[i] = nothing;
    /* Operands do not tell how many were skipped. */
    bool by_operands = !(f->kind == AD_FOLD_MEAN && f->skip_nan);
    if (by_operands && empty + longer < count) {
        w.bounds = bounds;
        w.first = bounds[0];
        w.count = count;
        w.out = out;
        w.items = items;
        w.width = ad_dtype_width(f->dtype);
        w.ahead = (bounds[count] - bounds[0]) * w.width;
        w.skipped_key = f->nan_key;
        w.skips = f->skip_nan;
        loops->operands(f, items, bounds[count] - bounds[0], w.operands);
        fold_short_lines(f, &w);
    }
    for (int length = by_operands ? AD_SHORT_LINE : 1; length <= AD_SHORT_LINE; length++) {
        if (w.groups.counts[length])
            loops->lines(f, items, bounds, w.groups.lines[length], w.groups.counts[length], out);
    }
}

static ad_partial fold_long_line(const ad_fold *f, ad_cursor *cursor, int64_t begin, int64_t end)
{
    ad_partial p = f->empty;
    for (int64_t at = begin; at < end; at += AD_FOLD_BLOCK) {
        int64_t count = ad_min(AD_FOLD_BLOCK, end - at);
        p = ad_fold_loops_of(f)->run(f, p, ad_cursor_read(cursor, at, count), at, count);
    }
    return p;
}

void ad_fold_batch(const ad_fold *f, ad_cursor *cursor, const ad_line_batch *batch, ad_partial *out)
{
    const int64_t *bounds = batch->bounds;
    for (int64_t first = 0, end; first < batch->count; first = end) {
        end = bounds[batch->count] - bounds[first] <= WINDOW ? batch->count : first + 1;
        while (end < batch->count && bounds[end + 1] - bounds[first] <= WINDOW)
            end++;
        int64_t items = bounds[end] - bounds[first];
        if (items > WINDOW)
            out[first] = fold_long_line(f, cursor, bounds[first], bounds[end]);
        else
            fold_window(f, ad_cursor_read(cursor, bounds[first], items), bounds + first,
                        end - first, out + first);
    }
}
