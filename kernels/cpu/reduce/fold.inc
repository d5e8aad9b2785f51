/* The loops of fold.h for one item type. */

/* Arithmetic is done in WIDE, kept in the member WIDE_OF, and written as WIDE_OUT by NARROW. */
#if IS_FLOAT
#define WIDE double
#define WIDE_OF(partial) (partial).value.f64
#define WIDE_OUT T
#define NARROW(value) ITEM(value)
#define MEAN_OUT T
#else
#define WIDE uint64_t
#define WIDE_OF(partial) (partial).value.u64
#define WIDE_OUT uint64_t
#define NARROW(value) (value)
#define MEAN_OUT double
#endif

/* What one item contributes */

AD_INLINE bool TYPED(skipped)(const ad_fold *f, T item)
{
    return f->skip_nan & TYPED(is_nan)(item);
}

AD_INLINE COMPUTE TYPED(operand)(const ad_fold *f, T item, COMPUTE neutral)
{
    return (COMPUTE)(TYPED(skipped)(f, item) ? neutral : VALUE(item));
}

AD_INLINE KEY TYPED(fold_key)(const ad_fold *f, T item, ad_fold_kind kind)
{
    if (kind == AD_FOLD_WHERE_LEAST)
        return TYPED(tying_key)(item, (KEY)f->flip, (KEY)f->nan_key);
    return TYPED(key)(item, (KEY)f->flip, (KEY)f->nan_key);
}

AD_INLINE uint32_t TYPED(tally)(const ad_fold *f, T item)
{
    uint32_t zero = VALUE(item) == 0, nan = TYPED(is_nan)(item);
    return (zero & f->tallies_zero) | (nan & f->tallies_nan) | (~(zero | nan) & f->tallies_other);
}

/* The highest key is a real item's among integers, and a skipped NaN's among floats. */
AD_INLINE bool TYPED(beats)(int64_t key, int64_t least, int64_t where)
{
    return (key < least) | (!IS_FLOAT & (where < 0));
}

AD_INLINE void TYPED(step)(const ad_fold *f, ad_partial *p, T item, int64_t at, ad_fold_kind kind)
{
    int64_t key = (int64_t)TYPED(fold_key)(f, item, kind);
    switch (kind) {
    case AD_FOLD_SUM:
        WIDE_OF(*p) += (WIDE)TYPED(operand)(f, item, 0);
        break;
    case AD_FOLD_PRODUCT:
        WIDE_OF(*p) *= (WIDE)TYPED(operand)(f, item, 1);
        break;
    case AD_FOLD_WHERE_LEAST: /* a mask, since a branch here cannot be predicted */
        p->extra ^= (p->extra ^ at) & -(int64_t)TYPED(beats)(key, p->value.i64, p->extra);
        p->value.i64 = ad_min(p->value.i64, key);
        break;
    case AD_FOLD_LEAST:
        p->value.i64 = ad_min(p->value.i64, key);
        break;
    case AD_FOLD_MEAN:
        p->value.f64 += (double)TYPED(operand)(f, item, 0);
        p->extra += !TYPED(skipped)(f, item);
        break;
    case AD_FOLD_TALLY:
        p->value.i64 += TYPED(tally)(f, item);
        break;
    }
}

/* Blocks of up to AD_FOLD_BLOCK items, in vectors */

AD_INLINE double TYPED(real_step)(double so_far, T item, bool multiply, bool skip_nan)
{
    double operand = (double)((skip_nan & TYPED(is_nan)(item)) ? (COMPUTE)multiply : VALUE(item));
    return multiply ? so_far * operand : so_far + operand;
}

AD_INLINE double TYPED(real_lanes)(const T *x, int64_t count, bool multiply, bool skip_nan)
{
    double lanes[LANES];
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = multiply;
    int64_t whole = count / LANES * LANES;
    for (int64_t i = 0; i < whole; i += LANES) {
        ad_prefetch(x + i, PREFETCH_BYTES, LANES * sizeof(T));
#pragma GCC unroll 4 /* fewer than all, or the loop is unrolled before it can be vectorised */
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] = TYPED(real_step)(lanes[lane], x[i + lane], multiply, skip_nan);
    }
    double total = join_lanes(lanes, multiply);
    for (int64_t i = whole; i < count; i++)
        total = TYPED(real_step)(total, x[i], multiply, skip_nan);
    return total;
}

AD_INLINE double TYPED(real_block)(const ad_fold *f, const T *x, int count, bool multiply)
{
    if (IS_FLOAT && f->skip_nan)
        return TYPED(real_lanes)(x, count, multiply, true);
    return TYPED(real_lanes)(x, count, multiply, false);
}

AD_INLINE WIDE TYPED(arithmetic_block)(const ad_fold *f, const T *x, int count, bool multiply)
{
    if (IS_FLOAT)
        return (WIDE)TYPED(real_block)(f, x, count, multiply);
    if (BITS <= 16 && !multiply) {
        int32_t narrow = 0; /* it cannot overflow, and twice as many fit a vector */
        for (int i = 0; i < count; i++)
            narrow += (int32_t)VALUE(x[i]);
        return (WIDE)narrow;
    }
    WIDE total = multiply;
    for (int i = 0; i < count; i++)
        total = multiply ? total * (WIDE)VALUE(x[i]) : total + (WIDE)VALUE(x[i]);
    return total;
}

AD_INLINE KEY TYPED(lesser)(const ad_fold *f, KEY least, T item)
{
    KEY key = TYPED(fold_key)(f, item, AD_FOLD_LEAST);
    return (KEY)(key < least ? key : least);
}

/* A minimum of 64-bit vectors is slow to give its result, so those take two halves in step. */
AD_INLINE KEY TYPED(least_key)(const ad_fold *f, const T *x, int count)
{
    KEY least = KEY_MAX, other = KEY_MAX;
    int half = BITS == 64 ? count / 2 : 0;
    for (int i = 0; i < count - half; i++) {
        least = TYPED(lesser)(f, least, x[i]);
        other = TYPED(lesser)(f, other, x[i + half]);
    }
    return (KEY)(other < least ? other : least);
}

/* The item is there. */
AD_INLINE int TYPED(find)(const T *x, int count, T item)
{
    int first = 0;
    if (TYPED(is_nan)(item)) {
        while (!TYPED(is_nan)(x[first]))
            first++;
        return first;
    }
    /* Stopping early costs a mispredicted branch, which only a long block repays. */
    int begin = 0, stops_early = count > 4 * SEARCHED_AT_ONCE;
    for (; stops_early && begin + SEARCHED_AT_ONCE < count; begin += SEARCHED_AT_ONCE) {
        ad_prefetch(x + begin, count * (int64_t)sizeof(T), SEARCHED_AT_ONCE * sizeof(T));
        KEY found = 0;
#pragma GCC unroll 4
        for (int i = 0; i < SEARCHED_AT_ONCE; i++)
            found = (KEY)(found | (VALUE(x[begin + i]) == VALUE(item) ? -1 : 0));
        if (found)
            break;
    }
    count = stops_early ? (int)ad_min(count, begin + SEARCHED_AT_ONCE) : count;
    first = count;
    for (int i = begin; i < count; i++) {
        int at = VALUE(x[i]) == VALUE(item) ? i : count;
        first = at < first ? at : first;
    }
    return first;
}

AD_INLINE void TYPED(add_block)(const ad_fold *f, ad_partial *p, const T *x, int count,
                                int64_t begin, ad_fold_kind kind)
{
    uint32_t counted = 0;
    if (kind == AD_FOLD_SUM) {
        WIDE_OF(*p) += TYPED(arithmetic_block)(f, x, count, false);
    } else if (kind == AD_FOLD_PRODUCT) {
        WIDE_OF(*p) *= TYPED(arithmetic_block)(f, x, count, true);
    } else if (kind == AD_FOLD_MEAN) {
        p->value.f64 += TYPED(real_block)(f, x, count, false);
        for (int i = 0; i < (f->skip_nan ? count : 0); i++)
            counted += TYPED(is_nan)(x[i]);
        p->extra += count - counted;
    } else if (kind == AD_FOLD_TALLY) {
        for (int i = 0; i < count; i++)
            counted += TYPED(tally)(f, x[i]);
        p->value.i64 += counted;
    } else {
        T extreme = TYPED(item_of_key)(TYPED(least_key)(f, x, count), (KEY)f->flip);
        KEY least = TYPED(fold_key)(f, extreme, kind);
        if (kind == AD_FOLD_WHERE_LEAST && TYPED(beats)(least, p->value.i64, p->extra))
            p->extra = begin + TYPED(find)(x, count, extreme);
        p->value.i64 = ad_min(p->value.i64, least);
    }
}

/* Loops take a copy of the fold, which no store can then be thought to change. */

AD_INLINE ad_partial TYPED(run_as)(ad_fold f, ad_partial p, const T *x, int64_t begin,
                                   int64_t count, ad_fold_kind kind)
{
    for (int64_t i = 0; i < count; i += AD_FOLD_BLOCK)
        TYPED(add_block)(&f, &p, x + i, (int)ad_min(AD_FOLD_BLOCK, count - i), begin + i, kind);
    return p;
}

AD_VECTORISED static ad_partial TYPED(run)(const ad_fold *f, ad_partial so_far, const void *items,
                                           int64_t begin, int64_t count)
{
    return WITH_KIND(f->kind, TYPED(run_as), *f, so_far, items, begin, count);
}

AD_INLINE void TYPED(lines_as)(ad_fold f, const T *x, const int64_t *bounds, const uint8_t *chosen,
                               int count, ad_partial *restrict out, ad_fold_kind kind)
{
    for (int i = 0; i < count; i++) {
        int64_t begin = bounds[chosen[i]], length = bounds[chosen[i] + 1] - begin;
        const T *items = x + (begin - bounds[0]);
        if (length * sizeof(T) <= PREFETCH_BYTES / 8)
            ad_prefetch(items, PREFETCH_BYTES, length * (int64_t)sizeof(T));
        ad_partial p = f.empty;
        TYPED(add_block)(&f, &p, items, (int)length, begin, kind);
        out[chosen[i]] = p;
    }
}

AD_VECTORISED static void TYPED(lines)(const ad_fold *f, const void *items, const int64_t *bounds,
                                       const uint8_t *chosen, int count, ad_partial *out)
{
    WITH_KIND(f->kind, TYPED(lines_as), *f, items, bounds, chosen, count, out);
}

AD_INLINE void TYPED(operands_as)(ad_fold f, const T *x, int64_t count, void *restrict out,
                                  ad_fold_kind kind)
{
    for (int64_t i = 0; i < count; i++) {
        if (kind == AD_FOLD_TALLY)
            ((int64_t *)out)[i] = TYPED(tally)(&f, x[i]);
        else if (kind == AD_FOLD_WHERE_LEAST && BITS < 64)
            ((uint64_t *)out)[i] = (uint64_t)TYPED(fold_key)(&f, x[i], kind) << 32 | i;
        else if (kind == AD_FOLD_LEAST || kind == AD_FOLD_WHERE_LEAST)
            ((int64_t *)out)[i] = (int64_t)TYPED(fold_key)(&f, x[i], kind);
        else if (kind == AD_FOLD_MEAN)
            ((double *)out)[i] = (double)TYPED(operand)(&f, x[i], 0);
        else
            ((WIDE *)out)[i] = (WIDE)TYPED(operand)(&f, x[i], (COMPUTE)(kind == AD_FOLD_PRODUCT));
    }
}

AD_VECTORISED static void TYPED(operands)(const ad_fold *f, const void *items, int64_t count,
                                          ad_scalar *out)
{
    if (IS_FLOAT && f->kind == AD_FOLD_SUM && !f->skip_nan)
        TYPED(operands_as)((ad_fold){0}, items, count, out, AD_FOLD_SUM);
    else
        WITH_KIND(f->kind, TYPED(operands_as), *f, items, count, out);
}

AD_INLINE void TYPED(add_rows)(const ad_fold *f, const T *x, int64_t first, int rows,
                               int64_t stride, int64_t columns, column_partials *restrict so_far,
                               bool real, ad_fold_kind kind)
{
    if (rows > 1 && rows * stride * sizeof(T) <= PREFETCH_BYTES)
        ad_prefetch(x + first * stride, PREFETCH_BYTES, rows * stride * (int64_t)sizeof(T));
    for (int64_t c = 0; c < columns; c++) {
        ad_partial p = {.extra = so_far->extras[c]};
        if (real)
            p.value.f64 = so_far->reals[c];
        else
            p.value.i64 = so_far->integers[c];
        for (int64_t row = first; row < first + rows; row++)
            TYPED(step)(f, &p, x[row * stride + c], row, kind);
        if (real)
            so_far->reals[c] = p.value.f64;
        else
            so_far->integers[c] = p.value.i64;
        so_far->extras[c] = p.extra;
    }
}

AD_INLINE void TYPED(columns_as)(ad_fold f, const T *x, int64_t rows, int64_t stride,
                                 int64_t columns, ad_partial *out, ad_fold_kind kind)
{
    bool real = kind == AD_FOLD_MEAN || (IS_FLOAT && kind <= AD_FOLD_PRODUCT);
    column_partials so_far;
    for (int64_t c = 0; c < columns; c++) {
        so_far.reals[c] = f.empty.value.f64;
        so_far.integers[c] = f.empty.value.i64;
        so_far.extras[c] = f.empty.extra;
    }
    int64_t row = 0;
    for (; kind == AD_FOLD_SUM && row + ROWS_AT_ONCE <= rows; row += ROWS_AT_ONCE)
        TYPED(add_rows)(&f, x, row, ROWS_AT_ONCE, stride, columns, &so_far, real, kind);
    for (; row < rows; row++)
        TYPED(add_rows)(&f, x, row, 1, stride, columns, &so_far, real, kind);
    for (int64_t c = 0; c < columns; c++)
        out[c] = real ? (ad_partial){{.f64 = so_far.reals[c]}, so_far.extras[c]}
                      : (ad_partial){{.i64 = so_far.integers[c]}, so_far.extras[c]};
}

AD_VECTORISED static void TYPED(columns)(const ad_fold *f, const void *x, int64_t rows,
                                         int64_t stride, int64_t columns, ad_partial *out)
{
    if (IS_FLOAT && f->kind == AD_FOLD_SUM && !f->skip_nan)
        TYPED(columns_as)((ad_fold){0}, x, rows, stride, columns, out, AD_FOLD_SUM);
    else
        WITH_KIND(f->kind, TYPED(columns_as), *f, x, rows, stride, columns, out);
}

AD_INLINE void TYPED(groups_as)(ad_fold f, const T *x, int64_t begin, const int32_t *at,
                                const int64_t *groups, int64_t count, ad_partial *table,
                                ad_fold_kind kind)
{
    for (int64_t i = 0; i < count; i++) {
        __builtin_prefetch(&table[groups[ad_min(i + PREFETCH_ITEMS, count - 1)]], 1);
        int64_t position = begin + (at ? at[i] : i);
        TYPED(step)(&f, &table[groups[i]], x[position], position, kind);
    }
}

static void TYPED(groups)(const ad_fold *f, const void *x, int64_t begin, const int32_t *at,
                          const int64_t *groups, int64_t count, ad_partial *table)
{
    WITH_KIND(f->kind, TYPED(groups_as), *f, x, begin, at, groups, count, table);
}

/* Results */

AD_INLINE void TYPED(write)(const ad_fold *f, ad_partial p, void *out, int64_t at,
                            ad_fold_kind kind)
{
    if (kind == AD_FOLD_LEAST)
        ((T *)out)[at] = TYPED(item_of_key)((KEY)p.value.i64, (KEY)f->flip);
    else if (kind == AD_FOLD_WHERE_LEAST)
        ((int64_t *)out)[at] = p.extra;
    else if (kind == AD_FOLD_MEAN)
        ((MEAN_OUT *)out)[at] = NARROW(p.value.f64 / (double)p.extra);
    else if (kind != AD_FOLD_TALLY)
        ((WIDE_OUT *)out)[at] = NARROW(WIDE_OF(p));
    else if (f->op == AD_ANY || f->op == AD_ALL)
        ((uint8_t *)out)[at] = (p.value.i64 != 0) == (f->op == AD_ANY);
    else
        ((int64_t *)out)[at] = p.value.i64;
}

AD_INLINE void TYPED(finish_as)(ad_fold f, const ad_partial *partials, int64_t count, void *out,
                                int64_t begin, ad_fold_kind kind)
{
    for (int64_t i = 0; i < count; i++) {
        ad_partial p = partials[i];
        if (kind <= AD_FOLD_LEAST)
            p = merge(f.initial, p, IS_FLOAT, kind);
        TYPED(write)(&f, p, out, begin + i, kind);
    }
}

static void TYPED(finish)(const ad_fold *f, const ad_partial *partials, int64_t count, void *out,
                          int64_t begin)
{
    WITH_KIND(f->kind, TYPED(finish_as), *f, partials, count, out, begin);
}

/* Scans */

AD_INLINE void TYPED(scan_step)(const ad_fold *f, const ad_scan_job *job, ad_partial *p, int64_t at,
                                ad_fold_kind kind)
{
    ad_partial before = *p;
    TYPED(step)(f, p, ((const T *)job->x.data)[at], at, kind);
    TYPED(write)(f, job->exclusive ? before : *p, job->out, at, kind);
}

AD_INLINE void TYPED(scan_batch_as)(ad_fold f, ad_scan_job job, const ad_line_batch *batch,
                                    ad_partial carry, ad_fold_kind kind)
{
    ad_by_length groups;
    ad_group_by_length(batch->bounds, batch->count, &groups);
    f.skip_nan = false;
    for (int length = 1; length <= AD_SHORT_LINE; length++) {
        for (int i = 0; i < groups.counts[length]; i++) {
            int line = groups.lines[length][i];
            ad_partial p = line == 0 ? carry : f.initial;
            for (int64_t at = batch->bounds[line], end = batch->bounds[line + 1]; at < end; at++)
                TYPED(scan_step)(&f, &job, &p, at, kind);
        }
    }
}

static void TYPED(scan_batch)(const ad_fold *f, const ad_scan_job *job, const ad_line_batch *batch,
                              ad_partial carry)
{
    WITH_SCAN_KIND(f->kind, TYPED(scan_batch_as), *f, *job, batch, carry);
}

AD_INLINE void TYPED(scan_columns_as)(ad_fold f, ad_scan_job job, int64_t begin, int64_t rows,
                                      int64_t columns, ad_partial *restrict running,
                                      ad_fold_kind kind)
{
    f.skip_nan = false;
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t c = 0; c < columns; c++)
            TYPED(scan_step)(&f, &job, &running[c], begin + row * job.axis.inner + c, kind);
    }
}

static void TYPED(scan_columns)(const ad_fold *f, const ad_scan_job *job, int64_t begin,
                                int64_t rows, int64_t columns, ad_partial *restrict running)
{
    WITH_SCAN_KIND(f->kind, TYPED(scan_columns_as), *f, *job, begin, rows, columns, running);
}

/* Of an initial value, whose NaN is never skipped. */
static int64_t TYPED(initial_key)(const ad_fold *f, ad_scalar value)
{
    T item;
    memcpy(&item, &value, sizeof item);
    return (int64_t)TYPED(key)(item, (KEY)f->flip, KEY_MIN);
}

static const ad_fold_loops TYPED(loops_of) = {
    TYPED(run),    TYPED(lines),      TYPED(operands),     TYPED(columns),     TYPED(groups),
    TYPED(finish), TYPED(scan_batch), TYPED(scan_columns), TYPED(initial_key),
};

#undef WIDE
#undef WIDE_OF
#undef WIDE_OUT
#undef NARROW
#undef MEAN_OUT
