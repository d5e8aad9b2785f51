/* Operations on random items, with answers worked out here. The items are small whole numbers, so
 * every answer is exact in every dtype. */
#include "soak/visitor.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each function asks for one operation on the array called `name`, has it bound to "r", and works
 * out the answer. */
typedef struct {
    visitor *self;
    const char *name;
    const double *x;
    int64_t length; /* at least 1 */

    int64_t *offsets, lists; /* they span x */
    arrayd_array offsets_array;
    int64_t *spare; /* room for `length` */

    double *answer; /* room for `length` + 64 */
    int64_t count;
} problem;

static void add(problem *p, double item)
{
    p->answer[p->count++] = item;
}

static void take(problem *p)
{
    for (int64_t i = 0; i < p->length; i++)
        add(p, p->x[p->spare[i] = below(p->self, p->length)]);
    arrayd_array index = arrayd_vector(ARRAYD_INT64, p->spare, p->length);
    tell(p->self, "take x=%s index=%p out=r", p->name, (void *)&index);
}

static void slice(problem *p)
{
    int step = 1 + (int)below(p->self, 5);
    for (int64_t i = p->length - 1; i >= 0; i -= step)
        add(p, p->x[i]);
    tell(p->self, "index x=%s at=[{step=%d}] out=r", p->name, -step);
}

static void assign(problem *p)
{
    for (int64_t i = 0; i < p->length; i++)
        add(p, i % 3 ? p->x[i] : 7);
    tell(p->self, "put x=%s out=r", p->name);
    tell(p->self, "assign x=r at=[{step=3}] value=7 out=r");
}

static void transpose(problem *p)
{
    int64_t columns = 4;
    while (p->length % columns != 0)
        columns--;
    for (int64_t column = 0; column < columns; column++) {
        for (int64_t i = column; i < p->length; i += columns)
            add(p, p->x[i]);
    }
    tell(p->self, "reshape x=%s shape=[-1, %" PRId64 "] out=r", p->name, columns);
    tell(p->self, "transpose x=r out=r");
}

static void sum_of_concat(problem *p)
{
    add(p, 0);
    for (int64_t i = 0; i < p->length; i++)
        p->answer[0] += 2 * p->x[i];
    tell(p->self, "concat arrays=[%s, %s] out=r", p->name, p->name);
    tell(p->self, "reduce x=r op=sum out=r");
}

static void argmin_of_lists(problem *p)
{
    for (int64_t list = 0; list < p->lists; list++) {
        int64_t best = -1;
        for (int64_t i = p->offsets[list]; i < p->offsets[list + 1]; i++)
            best = best < 0 || p->x[i] < p->x[best] ? i : best;
        add(p, (double)best);
    }
    tell(p->self, "put x=%p out=offsets", (void *)&p->offsets_array);
    tell(p->self, "segment_reduce x=%s offsets=offsets op=argmin out=r", p->name);
}

static void sum_of_groups(problem *p)
{
    p->count = 1 + below(p->self, p->length);
    for (int64_t i = 0; i < p->length; i++)
        p->answer[p->spare[i] = below(p->self, p->count)] += p->x[i];
    arrayd_array parents = arrayd_vector(ARRAYD_INT64, p->spare, p->length);
    tell(p->self, "segment_reduce x=%s parents=%p groups=%" PRId64 " op=sum out=r", p->name,
         (void *)&parents, p->count);
}

static void scan_of_lists(problem *p)
{
    for (int64_t list = 0; list < p->lists; list++) {
        double sum = 0;
        for (int64_t i = p->offsets[list]; i < p->offsets[list + 1]; i++)
            add(p, sum += p->x[i]);
    }
    tell(p->self, "scan x=%s offsets=%p out=r", p->name, (void *)&p->offsets_array);
}

static int compare(const void *a, const void *b)
{
    return (int)(*(const double *)a - *(const double *)b);
}

static void sort_of_lists(problem *p)
{
    memcpy(p->answer, p->x, (p->count = p->length) * sizeof *p->x);
    for (const int64_t *list = p->offsets; list < p->offsets + p->lists; list++)
        qsort(p->answer + list[0], list[1] - list[0], sizeof *p->x, compare);
    tell(p->self, "sort x=%s offsets=%p out=r", p->name, (void *)&p->offsets_array);
}

static void parents_of_lists(problem *p)
{
    for (int64_t list = 0; list < p->lists; list++) {
        while (p->count < p->offsets[list + 1])
            add(p, (double)list);
    }
    tell(p->self, "expand offsets=%p out={parent=r}", (void *)&p->offsets_array);
}

static void pairs_of_lists(problem *p)
{
    add(p, 0);
    for (const int64_t *list = p->offsets; list < p->offsets + p->lists; list++) {
        double size = (double)(list[1] - list[0]);
        add(p, p->answer[p->count - 1] + size * (size - 1) / 2);
    }
    tell(p->self, "combinations offsets=%p k=2 out={offsets=r}", (void *)&p->offsets_array);
}

static void filter(problem *p)
{
    int cut = (int)below(p->self, 64) - 32;
    for (int64_t i = 0; i < p->length; i++) {
        if (p->x[i] > cut)
            add(p, p->x[i]);
    }
    tell(p->self, "eval expr='v > cut' vars={v=%s, cut=%d} out=mask", p->name, cut);
    tell(p->self, "filter x=%s mask=mask out=r", p->name);
}

static void evaluate(problem *p)
{
    int k = (int)below(p->self, 9);
    for (int64_t i = 0; i < p->length; i++)
        add(p, p->x[i] < 0 ? -p->x[i] : p->x[i] * k + 1);
    tell(p->self, "eval expr='where(v < 0, -v, v*k + 1)' vars={v=%s, k=%d} out=r", p->name, k);
}

static void diff(problem *p)
{
    for (int64_t i = 1; i < p->length; i++)
        add(p, p->x[i] - p->x[i - 1]);
    tell(p->self, "diff x=%s out=r", p->name);
}

static void places_of_heads(problem *p)
{
    for (int64_t i = 0; i < p->length; i++) {
        if (i == 0 || p->x[i] != p->x[i - 1])
            add(p, (double)i);
    }
    tell(p->self, "flags x=%s out={heads=r}", p->name);
    tell(p->self, "nonzero x=r out=r");
}

static void distinct_items(problem *p)
{
    bool seen[64] = {0};
    for (int64_t i = 0; i < p->length; i++)
        seen[(int)p->x[i] + 32] = true;
    for (int item = -32; item < 32; item++) {
        if (seen[item + 32])
            add(p, item);
    }
    tell(p->self, "argsort x=%s out=order", p->name);
    tell(p->self, "take x=%s index=order out=r", p->name);
    tell(p->self, "runs x=r out={values=r}");
}

static void histogram(problem *p)
{
    p->count = 8 + 3;
    for (int64_t i = 0; i < p->length; i++)
        p->answer[(int)fmin(fmax(floor(p->x[i] / 4) + 5, 0), 9)]++;
    tell(p->self, "histogram x=%s bins=8 lo=-16 hi=16 out=r", p->name);
}

#define KIND(solve)                                                                                \
    {                                                                                              \
#solve, solve                                                                              \
    }

static const struct {
    const char *name;
    void (*solve)(problem *);
} kinds[] = {
    KIND(take),
    KIND(slice),
    KIND(assign),
    KIND(transpose),
    KIND(sum_of_concat),
    KIND(argmin_of_lists),
    KIND(sum_of_groups),
    KIND(scan_of_lists),
    KIND(sort_of_lists),
    KIND(pairs_of_lists),
    KIND(parents_of_lists),
    KIND(filter),
    KIND(evaluate),
    KIND(diff),
    KIND(places_of_heads),
    KIND(distinct_items),
    KIND(histogram),
};

static void split_into_lists(problem *p)
{
    int64_t longest = 1 + below(p->self, below(p->self, 2) ? 8 : p->length);
    while (p->offsets[p->lists] < p->length) {
        int64_t end = p->offsets[p->lists] + below(p->self, longest + 1);
        p->lists++;
        p->offsets[p->lists] = p->lists == p->length ? p->length : ad_min(end, p->length);
    }
    p->offsets_array = arrayd_vector(ARRAYD_INT64, p->offsets, p->lists + 1);
}

/* `bytes` has room for the items in any dtype. */
static void upload(const problem *p, void *bytes)
{
    static const arrayd_dtype dtypes[] = {ARRAYD_INT16, ARRAYD_INT64, ARRAYD_FLOAT32};
    arrayd_array x = arrayd_vector(dtypes[below(p->self, AD_COUNT(dtypes))], bytes, p->length);
    for (int64_t i = 0; i < p->length; i++) {
        if (x.dtype == ARRAYD_INT16)
            ((int16_t *)bytes)[i] = (int16_t)p->x[i];
        else if (x.dtype == ARRAYD_INT64)
            ((int64_t *)bytes)[i] = (int64_t)p->x[i];
        else
            ((float *)bytes)[i] = (float)p->x[i];
    }
    tell(p->self, "put x=%p out=%s", (void *)&x, p->name);
}

static void download(visitor *self, expectation expected, bool through_region)
{
    if (!through_region || expected.count > LONGEST) {
        ask(self, expected, "get x=r");
        return;
    }
    int64_t region, offset;
    expected.region = self->region + sizeof(double) * LONGEST;
    arrayd_shared_find(self->client, expected.region, 1, &region, &offset);
    ask(self, expected, "get x=r region=%" PRId64 " offset=%" PRId64, region, offset);
    self->tallies[THROUGH_REGIONS]++;
}

void pose_problem(visitor *self, bool settles)
{
    bool shared = settles && below(self, 4) == 0;
    bool through_region = settles && self->region && below(self, 3) == 0;
    char name[32] = "x";
    if (shared)
        snprintf(name, sizeof name, "/visitor/%d", self->number);

    int64_t length = 1 + below(self, below(self, 50) == 0 ? LONGEST : below(self, 2) ? 3000 : 40);
    double *x = new_items(length);
    for (int64_t i = 0; i < length; i++)
        x[i] = (double)(below(self, 64) - 32);
    int64_t *integers = calloc(2 * length + 1, sizeof *integers);
    problem p = {self, name, x, length, .spare = integers, .offsets = integers + length};
    p.answer = new_items(length + 64);
    split_into_lists(&p);
    upload(&p, through_region ? (void *)self->region : p.spare);

    int64_t kind = below(self, AD_COUNT(kinds));
    kinds[kind].solve(&p);
    download(self, (expectation){kinds[kind].name, .items = p.answer, .count = p.count},
             through_region);
    if (shared)
        tell(self, "free names=[%s]", name);
    if (through_region)
        collect(self, 0);
    free(integers);
    free(x);
}
