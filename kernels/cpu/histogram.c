/* Finding items among edges, and counting them in bins. */
#include "kernels/cpu/items.h"

#include <math.h>
#include <string.h>

static void search_chunk(void *context, ad_chunk chunk)
{
    const ad_searchsorted_job *job = context;
    ad_search_items(job->edges, job->side, ad_item_at(job->x, chunk.begin), chunk.end - chunk.begin,
                    job->out + chunk.begin);
}

ad_status ad_cpu_searchsorted(ad_stream *stream, ad_searchsorted_job *job)
{
    ad_cpu_for(stream, job->x.length, AD_GRAIN / 8, search_chunk, job);
    return AD_OK;
}

ad_status ad_cpu_check_edges(ad_stream *stream, ad_check_edges_job *job)
{
    int64_t count = job->edges.length;
    job->first_bad = AD_NONE_BAD;
    if (count == 0)
        return AD_OK;
    const double *edges = ad_load_float64(job->edges, 0, count, job->out);
    for (int64_t i = 1; i < count; i++) {
        if (!(edges[i] > edges[i - 1])) {
            job->first_bad = i;
            return AD_OK;
        }
    }
    return stream->backend->runtime->copy(stream, job->out, edges, count * sizeof *edges);
}

typedef struct {
    const ad_histogram_job *job;
    int64_t slots, slices;
    ad_scalar *tables; /* for each slice but the first, which counts in the output */
} binning;

/* The bins are left as floats, since few processors convert vectors of them to int64. */
AD_VECTORISED static void find_even_bins(const ad_histogram_job *job, const double *x,
                                         int64_t count, double *restrict bins)
{
    double lo = job->lo, hi = job->hi, overflow = (double)job->bins, last = overflow - 1;
    double scale = overflow / (hi - lo);
    for (int64_t i = 0; i < count; i++) {
        double bin = (x[i] - lo) * scale;
        bin = bin > 0 ? bin : 0; /* also a NaN, from a scale of 0 or infinity */
        bin = bin < last ? bin : last;
        bin = x[i] < lo ? -1 : bin;
        bin = x[i] >= hi ? overflow : bin;
        bins[i] = isnan(x[i]) ? overflow + 1 : bin;
    }
}

static void find_slots(const ad_histogram_job *job, int64_t begin, int64_t count, int64_t *slots)
{
    double buffer[AD_BLOCK], bins[AD_BLOCK];
    const double *x = ad_load_float64(job->x, begin, count, buffer);
    if (job->edges) {
        ad_span edges = {(void *)job->edges, job->bins + 1, AD_FLOAT64};
        ad_search_items(edges, AD_RIGHT, x, count, slots);
        for (int64_t i = 0; i < count; i++)
            slots[i] += isnan(x[i]) != 0;
    } else {
        find_even_bins(job, x, count, bins);
        for (int64_t i = 0; i < count; i++)
            slots[i] = (int64_t)bins[i] + 1;
    }
}

static void bin_block(const ad_histogram_job *job, int64_t begin, int64_t count, ad_scalar *table)
{
    int64_t slots[AD_BLOCK];
    find_slots(job, begin, count, slots);
    const uint8_t *mask = job->mask ? job->mask + begin : NULL;
    if (!job->weighted) {
        for (int64_t i = 0; i < count; i++)
            table[slots[i]].i64 += mask ? mask[i] : 1;
        return;
    }
    double buffer[AD_BLOCK];
    const double *weights = ad_load_float64(job->weights, begin, count, buffer);
    for (int64_t i = 0; i < count; i++) {
        ad_scalar weight = {.f64 = weights[i]};
        weight.bits &= mask ? -(uint64_t)mask[i] : UINT64_MAX;
        table[slots[i]].f64 += weight.f64;
    }
}

static ad_scalar *table_of(const binning *b, int64_t slice)
{
    return slice == 0 ? b->job->out : b->tables + (slice - 1) * b->slots;
}

static void bin_slice(void *context, ad_chunk chunk)
{
    const binning *b = context;
    ad_scalar *table = table_of(b, chunk.number);
    memset(table, 0, b->slots * sizeof *table);
    for (int64_t at = chunk.begin; at < chunk.end; at += AD_BLOCK)
        bin_block(b->job, at, ad_min(AD_BLOCK, chunk.end - at), table);
}

static void add_tables(void *context, ad_chunk chunk)
{
    const binning *b = context;
    ad_scalar *out = b->job->out;
    for (int64_t slice = 1; slice < b->slices; slice++) {
        const ad_scalar *table = table_of(b, slice);
        for (int64_t slot = chunk.begin; slot < chunk.end; slot++) {
            if (b->job->weighted)
                out[slot].f64 += table[slot].f64;
            else
                out[slot].i64 += table[slot].i64;
        }
    }
}

ad_status ad_cpu_histogram(ad_stream *stream, ad_histogram_job *job)
{
    int64_t length = job->x.length;
    binning b = {.job = job, .slots = job->bins + 3};
    if (length == 0)
        return ad_cpu_fill(stream, &(ad_fill_job){.out = {job->out, b.slots, AD_INT64}});
    int64_t slice_length = ad_ceil_div(length, ad_table_slices(length, b.slots));
    b.slices = ad_ceil_div(length, slice_length);
    AD_TRY(ad_scratch_array(stream, (b.slices - 1) * b.slots, &b.tables));
    ad_cpu_for(stream, length, slice_length, bin_slice, &b);
    if (b.slices > 1)
        ad_cpu_for(stream, b.slots, ad_row_grain(b.slices), add_tables, &b);
    return AD_OK;
}
