/* Reducing lists and axes. Work is cut, and its parts are joined, in an order that depends only on
 * the shapes, so that float results do not change with the number of threads. */
#include "kernels/cpu/items/items.h"
#include "kernels/cpu/reduce/fold.h"

/* Lines */

/* A piece's share of the first line that ends in it, and of the line that goes on. */
typedef struct {
    ad_partial head, tail;
} loose_ends;

typedef struct {
    ad_fold fold;
    bool local;
    void *out;
    loose_ends *ends;
    ad_kernel_input *input;
} line_reduction;

static void finish_lines(const line_reduction *r, ad_partial *partials, const int64_t *starts,
                         int64_t line, int64_t count)
{
    if (r->local && r->fold.kind == AD_FOLD_WHERE_LEAST) {
        for (int64_t i = 0; i < count; i++)
            partials[i].extra = ad_max(partials[i].extra - starts[i], -1);
    }
    ad_fold_loops_of(&r->fold)->finish(&r->fold, partials, count, r->out, line);
}

static void reduce_piece(void *context, const ad_piece *piece)
{
    const line_reduction *r = context;
    loose_ends ends = {r->fold.empty, r->fold.empty};
    ad_cursor cursor;
    ad_cursor_start(&cursor, r->input);
    for (ad_line_batch batch = {0}; ad_next_batch(piece, &batch);) {
        ad_partial partials[AD_LINE_BATCH];
        ad_fold_batch(&r->fold, &cursor, &batch, partials);
        int64_t ended = ad_min(batch.count, piece->to.line - batch.line);
        if (batch.line == piece->from.line)
            ends.head = partials[0];
        if (ended < batch.count)
            ends.tail = partials[ended];
        finish_lines(r, partials, batch.bounds, batch.line, ended);
    }
    r->ends[piece->number] = ends;
}

/* Corrects each piece's first line by what earlier pieces hold of it. */
static void join_pieces(const line_reduction *r, const ad_lines *lines, int64_t pieces)
{
    ad_partial carry = r->ends[0].tail;
    for (int64_t number = 1; number < pieces; number++) {
        ad_piece piece = ad_piece_at(lines, number);
        carry = ad_fold_merge(&r->fold, carry, r->ends[number].head);
        if (piece.from.line == piece.to.line)
            continue;
        int64_t start = ad_line_start(lines, piece.from.line);
        finish_lines(r, &carry, &start, piece.from.line, 1);
        carry = r->ends[number].tail;
    }
}

typedef struct {
    ad_lines lines;
    int64_t *out;
} line_count;

AD_VECTORISED static void count_chunk(void *context, ad_chunk chunk)
{
    line_count c = *(const line_count *)context;
    for (int64_t i = chunk.begin; i < chunk.end; i++)
        c.out[i] = ad_line_start(&c.lines, i + 1) - ad_line_start(&c.lines, i);
}

static ad_status reduce_lines(ad_stream *stream, ad_span x, ad_source *source, ad_lines lines,
                              line_reduction r)
{
    if (r.fold.op == AD_COUNT_ITEMS && !r.fold.skip_nan && !source->job)
        return ad_cpu_for(stream, lines.lists.count, AD_GRAIN, count_chunk,
                          &(line_count){lines, r.out});
    int64_t pieces = ad_piece_count(&lines);
    ad_kernel_input input;
    if (!ad_input_open(&input, stream, x, source, pieces))
        return AD_OK;
    r.input = &input;
    AD_TRY(ad_scratch_array(stream, pieces, &r.ends));
    AD_TRY(ad_cpu_for_pieces(stream, &lines, reduce_piece, &r));
    if (pieces > 1)
        join_pieces(&r, &lines, pieces);
    ad_input_close(&input);
    return AD_OK;
}

ad_status ad_cpu_reduce_lists(ad_stream *stream, ad_reduce_lists_job *job)
{
    if (!job->checked) {
        ad_check_offsets_job check = {.lists = job->lists};
        AD_TRY(ad_cpu_check_offsets(stream, &check));
        if (check.first_bad != AD_NONE_BAD || check.lists.last > job->x.length)
            return AD_OK;
        job->lists = check.lists;
        job->checked = true;
    }
    line_reduction r = {ad_fold_of(job->how, job->x.dtype), job->local, .out = job->out};
    return reduce_lines(stream, job->x, &job->source, ad_lines_of_lists(job->lists), r);
}

/* Columns: a task folds one slice of the rows, over one strip of the columns, of one outer step. */

enum {
    ENOUGH_TASKS = 64,         /* with fewer, rows are sliced too */
    MOST_TASK_ITEMS = 1 << 24, /* so that a cancelled request soon stops */
    NARROW_STRIP = 128,        /* narrower rows are laid side by side, to fill the vectors */
};

typedef struct {
    ad_fold fold;
    const ad_reduce_job *job;
    int64_t strips, slices, slice_rows;
    ad_partial *partials; /* [slice][output], if there are several slices */
} column_reduction;

/* Joins partials whose positions count every `step`th row from `first`. */
static void absorb(const ad_fold *fold, ad_partial *into, const ad_partial *from, int64_t count,
                   int64_t first, int64_t step)
{
    for (int64_t c = 0; c < count; c++) {
        ad_partial p = from[c];
        if (fold->kind == AD_FOLD_WHERE_LEAST && p.extra >= 0)
            p.extra = first + p.extra * step;
        into[c] = ad_fold_merge(fold, into[c], p);
    }
}

static void fold_strip(const column_reduction *r, int64_t begin, int64_t rows, int64_t columns,
                       ad_partial *out)
{
    const ad_fold_loops *loops = ad_fold_loops_of(&r->fold);
    ad_span x = r->job->x;
    int64_t inner = r->job->axis.inner, abreast = NARROW_STRIP / inner;
    if (abreast < 2 || rows < 16 * abreast) {
        loops->columns(&r->fold, rows ? ad_item_at(x, begin) : NULL, rows, inner, columns, out);
        return;
    }
    ad_partial wide[NARROW_STRIP];
    int64_t spare = rows % abreast, width = abreast * inner;
    loops->columns(&r->fold, ad_item_at(x, begin), spare, inner, inner, out);
    loops->columns(&r->fold, ad_item_at(x, begin + spare * inner), rows / abreast, width, width,
                   wide);
    for (int64_t i = 0; i < abreast; i++)
        absorb(&r->fold, out, wide + i * inner, inner, spare + i, abreast);
}

static void reduce_strips(void *context, ad_chunk chunk)
{
    const column_reduction *r = context;
    ad_axis axis = r->job->axis;
    for (int64_t task = chunk.begin; task < chunk.end; task++) {
        int64_t column = task % r->strips * AD_MOST_COLUMNS, slice = task / r->strips % r->slices;
        int64_t outer = task / r->strips / r->slices, row = slice * r->slice_rows;
        int64_t columns = ad_min(AD_MOST_COLUMNS, axis.inner - column);
        int64_t output = outer * axis.inner + column;

        ad_partial whole[AD_MOST_COLUMNS], *out = whole;
        if (r->slices > 1)
            out = r->partials + slice * axis.outer * axis.inner + output;
        fold_strip(r, (outer * axis.length + row) * axis.inner + column,
                   ad_min(r->slice_rows, axis.length - row), columns, out);
        if (r->slices == 1)
            ad_fold_loops_of(&r->fold)->finish(&r->fold, out, columns, r->job->out, output);
    }
}

static void join_slices(const column_reduction *r, int64_t outputs)
{
    for (int64_t slice = 1; slice < r->slices; slice++)
        absorb(&r->fold, r->partials, r->partials + slice * outputs, outputs, slice * r->slice_rows,
               1);
    ad_fold_loops_of(&r->fold)->finish(&r->fold, r->partials, outputs, r->job->out, 0);
}

static ad_status reduce_columns(ad_stream *stream, const ad_reduce_job *job)
{
    enum { FEWEST_ROWS = 256 }; /* of a slice, so that joining them is little work */
    ad_axis axis = job->axis;
    int64_t columns = ad_min(axis.inner, AD_MOST_COLUMNS), outputs = axis.outer * axis.inner;
    column_reduction r = {.fold = ad_fold_of(job->how, job->x.dtype), .job = job};
    r.strips = ad_ceil_div(axis.inner, AD_MOST_COLUMNS);
    int64_t wanted_slices = ad_ceil_div(ENOUGH_TASKS, axis.outer * r.strips);
    r.slice_rows =
        ad_max(ad_ceil_div(axis.length, wanted_slices), ad_max(ad_row_grain(columns), FEWEST_ROWS));
    r.slice_rows = ad_min(r.slice_rows, MOST_TASK_ITEMS / columns);
    r.slices = ad_max(ad_ceil_div(axis.length, r.slice_rows), 1);
    if (r.slices > 1)
        AD_TRY(ad_scratch_array(stream, r.slices * outputs, &r.partials));

    int64_t task_items = ad_max(ad_min(r.slice_rows, axis.length), 1) * columns;
    AD_TRY(ad_cpu_for(stream, axis.outer * r.slices * r.strips, ad_row_grain(task_items),
                      reduce_strips, &r));
    if (r.slices > 1)
        join_slices(&r, outputs);
    return AD_OK;
}

ad_status ad_cpu_reduce(ad_stream *stream, ad_reduce_job *job)
{
    if (job->axis.outer == 0 || job->axis.inner == 0)
        return AD_OK;
    if (job->axis.inner > 1) /* strips are too narrow to compute a source by */
        return job->source.job ? AD_OK : reduce_columns(stream, job);
    line_reduction r = {ad_fold_of(job->how, job->x.dtype), true, .out = job->out};
    return reduce_lines(stream, job->x, &job->source, ad_lines_of_rows(job->axis), r);
}

/* Finding a thread's share of the lists is a few searches, with nothing worth keeping. */
ad_status ad_cpu_size_plan(ad_stream *stream, ad_size_plan_job *job)
{
    (void)stream;
    job->plan = (ad_plan){0};
    return AD_OK;
}
