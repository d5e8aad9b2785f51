#include "kernels/cpu/eval/machine.h"

#include "kernels/cpu/eval/vector_math.h"
#include "kernels/cpu/items/items.h"
#include "kernels/cpu/lists/lines.h"

#include <string.h>

enum {
    BLOCK_BYTES = 4096, /* of one value: an expression's few live ones fit the L1 cache */
    VECTOR_BYTES = 32,
    GATHER_BURST = 4,
    LIGHT_COST = 4, /* of a * b */
};

_Static_assert(AD_WORKSPACE_BYTES / AD_MAX_STEPS >= VECTOR_BYTES, "every step can have a block");

/* Where a step leaves its value: a block of the workspace, or IN_OUTPUT plus an output's slot. */
enum { IN_OUTPUT = AD_MAX_STEPS, NOWHERE = UINT16_MAX };

static bool is_uniform(ad_action action)
{
    return action == AD_DO_NUMBER || action == AD_DO_LOAD_ONE;
}

static bool is_coordinate(ad_action action)
{
    return action == AD_DO_POSITION || action == AD_DO_LIST || action == AD_DO_RANK;
}

/* Whether the step writes a block of its own for each block of items. */
static bool is_computed(ad_action action)
{
    return action < AD_OPERATOR_COUNT || action == AD_DO_GATHER || ad_action_is_strided(action) ||
           is_coordinate(action);
}

/* A cast that changes no bit, as of every index to uint64, leaves its operand where it is. */
static bool is_alias(const ad_eval_job *job, const ad_step *step)
{
    return step->action == AD_DO_TO_U64 && job->steps[step->args[0]].dtype == AD_INT64;
}

/* The step whose block holds this one's value. */
static int owner_of(const ad_eval_job *job, int s)
{
    return is_alias(job, &job->steps[s]) ? job->steps[s].args[0] : s;
}

/* Gives each step a home, reusing the blocks of dead values. Returns the number of blocks. */
static int assign_homes(const ad_eval_job *job, uint16_t *homes)
{
    uint16_t last_user[AD_MAX_STEPS], spare[AD_MAX_STEPS];
    for (int s = 0; s < job->step_count; s++) {
        const ad_step *step = &job->steps[s];
        homes[s] = NOWHERE;
        for (int i = 0; i < ad_actions[step->action].arity; i++)
            last_user[owner_of(job, step->args[i])] = s;
        if (step->action == AD_DO_STORE && is_computed(job->steps[step->args[0]].action) &&
            !is_alias(job, &job->steps[step->args[0]]))
            homes[step->args[0]] = IN_OUTPUT + step->slot;
    }

    int blocks = 0, spares = 0;
    for (int s = 0; s < job->step_count; s++) {
        const ad_step *step = &job->steps[s];
        if (is_uniform(step->action))
            homes[s] = blocks++;
        else if (is_computed(step->action) && !is_alias(job, step) && homes[s] == NOWHERE)
            homes[s] = spares ? spare[--spares] : blocks++;
        for (int i = 0; i < ad_actions[step->action].arity; i++) {
            int arg = owner_of(job, step->args[i]);
            if (last_user[arg] == s && homes[arg] < IN_OUTPUT &&
                is_computed(job->steps[arg].action))
                spare[spares++] = homes[arg];
            if (last_user[arg] == s)
                last_user[arg] = NOWHERE; /* it may be the next operand too */
        }
    }
    return blocks;
}

AD_INLINE void repeat(char *restrict out, const void *item, int64_t count, size_t width)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(out + i * width, item, width);
}

AD_INLINE void gather(char *restrict out, const char *items, const uint64_t *index,
                      const uint8_t *inside, int count, size_t width)
{
    static const uint64_t nothing;
    items = items ? items : (const char *)&nothing;
    /* Indices mostly rise, so the next block is likely to want the items as far on again. */
    int64_t ahead = (int64_t)((index[count - 1] - index[0]) * width);
    int i = 0, unchecked = memchr(inside, 0, count) ? 0 : count;
    for (; i + GATHER_BURST <= unchecked; i += GATHER_BURST) {
        ad_prefetch(items + index[i] * width, ahead, 1);
        for (int j = i; j < i + GATHER_BURST; j++)
            memcpy(out + j * width, items + index[j] * width, width);
    }
    for (; i < count; i++)
        memcpy(out + i * width, items + (index[i] & -(uint64_t)inside[i]) * width, width);
}

AD_INLINE void load_strided(char *restrict out, const ad_eval_job *job, const ad_eval_input *input,
                            int64_t first, int64_t count, size_t width)
{
    int last = job->rank - 1;
    int64_t at[AD_MAX_RANK] = {0}, row = 0;
    for (int axis = last; axis >= 0; first /= job->extents[axis--]) {
        at[axis] = first % job->extents[axis];
        row += axis < last ? at[axis] * input->strides[axis] : 0;
    }
    for (int64_t column = at[last], run; count; count -= run, out += run * width, column = 0) {
        run = ad_min(count, job->extents[last] - column);
        const char *items = (const char *)input->data + row * width;
        if (input->strides[last])
            memcpy(out, items + column * width, run * width);
        else
            repeat(out, items, run, width);

        for (int axis = last - 1; axis >= 0; at[axis--] = 0) {
            row += input->strides[axis];
            if (++at[axis] < job->extents[axis])
                break;
            row -= at[axis] * input->strides[axis];
        }
    }
}

static int64_t list_holding(ad_lists lists, int64_t item)
{
    int64_t low = 0, high = lists.count - 1;
    while (low < high) {
        int64_t middle = high - (high - low) / 2;
        if (lists.offsets[middle] <= item)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

AD_VECTORISED static void write_coordinates(int64_t *restrict out, ad_action action, ad_lists lists,
                                            int64_t first, int64_t count)
{
    if (action == AD_DO_POSITION) {
        ad_write_run(out, 0, count, count, first, 1);
        return;
    }
    int64_t base = lists.first + first;
    for (int64_t list = list_holding(lists, base), begin = 0, end; begin < count;
         list++, begin = end) {
        end = list + 1 < lists.count ? ad_min(lists.offsets[list + 1] - base, count) : count;
        if (action == AD_DO_LIST)
            ad_write_run(out, begin, end, count, list, 0);
        else
            ad_write_run(out, begin, end, count, base + begin - lists.offsets[list], 1);
    }
}

static char *home_of(ad_machine *m, int s, int64_t first)
{
    const ad_eval_job *job = m->plan->job;
    int home = m->plan->homes[s];
    if (home < IN_OUTPUT)
        return m->workspace + (ptrdiff_t)home * m->plan->block_bytes;
    return (char *)m->outputs[home - IN_OUTPUT] +
           (first - m->origin) * ad_dtype_width(job->steps[s].dtype);
}

void ad_machine_start(ad_machine *m, ad_schedule *plan)
{
    const ad_eval_job *job = plan->job;
    int64_t count = ad_min(plan->block_items, plan->length);
    m->plan = plan;
    m->values[0] = NULL; /* what the unused operands of the first step name */
    for (int s = 0; s < job->step_count; s++) {
        const ad_step *step = &job->steps[s];
        if (!is_uniform(step->action))
            continue;
        const void *item =
            step->action == AD_DO_NUMBER ? &job->numbers[step->slot] : job->inputs[step->slot].data;
        char *home = m->workspace + (ptrdiff_t)plan->homes[s] * plan->block_bytes;
        AD_WITH_WIDTH(ad_dtype_width(step->dtype), repeat, home, item, count);
        m->values[s] = home;
    }
}

static void compute(ad_machine *m, int s, int64_t first, int count)
{
    const ad_eval_job *job = m->plan->job;
    const ad_step *step = &job->steps[s];
    const void *a = m->values[step->args[0]], *b = m->values[step->args[1]];
    int width = ad_dtype_width(step->dtype);
    char *out = home_of(m, s, first);
    if (step->action < AD_OPERATOR_COUNT) {
        ad_loop *loop = ad_fastest_loop(step->action, job->steps[step->args[0]].dtype);
        loop(count, out, a, b, m->values[step->args[2]]);
    } else if (step->action == AD_DO_GATHER) {
        AD_WITH_WIDTH(width, gather, out, job->inputs[step->slot].data, a, b, count);
    } else if (is_coordinate(step->action)) {
        write_coordinates((int64_t *)out, step->action, job->lists, first, count);
    } else {
        AD_WITH_WIDTH(width, load_strided, out, job, &job->inputs[step->slot], first, count);
    }
    m->values[s] = out;
}

static void run_block(ad_machine *m, int64_t first, int count)
{
    const ad_eval_job *job = m->plan->job;
    for (int s = 0; s < job->step_count; s++) {
        const ad_step *step = &job->steps[s];
        size_t width = ad_dtype_width(step->dtype);
        if (is_alias(job, step)) {
            m->values[s] = m->values[step->args[0]];
        } else if (is_computed(step->action)) {
            compute(m, s, first, count);
        } else if (step->action == AD_DO_LOAD) {
            m->values[s] = (const char *)job->inputs[step->slot].data + first * width;
        } else if (step->action == AD_DO_STORE) {
            char *out = (char *)m->outputs[step->slot] + (first - m->origin) * width;
            if (out != m->values[step->args[0]])
                memcpy(out, m->values[step->args[0]], count * width);
        } else if (step->action == AD_DO_REQUIRE && memchr(m->values[step->args[0]], 0, count)) {
            atomic_store(&m->plan->has_invalid_item, true);
        }
    }
}

void ad_machine_run(ad_machine *m, int64_t begin, int64_t end, void *const *outputs, int64_t origin)
{
    m->outputs = outputs;
    m->origin = origin;
    for (int64_t first = begin, block = m->plan->block_items; first < end; first += block)
        run_block(m, first, (int)ad_min(block, end - first));
}

void ad_schedule_job(ad_schedule *plan, const ad_eval_job *job)
{
    plan->job = job;
    plan->length = ad_sized_length(job->size, job->length);
    atomic_init(&plan->has_invalid_item, false);

    int64_t blocks = ad_max(assign_homes(job, plan->homes), 1), widest = 1;
    for (int s = 0; s < job->step_count; s++)
        widest = ad_max(widest, ad_dtype_width(job->steps[s].dtype));
    plan->block_bytes =
        (int)ad_min(BLOCK_BYTES, AD_WORKSPACE_BYTES / VECTOR_BYTES / blocks * VECTOR_BYTES);
    plan->block_items = (int)(plan->block_bytes / widest);

    int64_t items = (int64_t)AD_GRAIN * LIGHT_COST / ad_max(job->cost, LIGHT_COST);
    plan->grain = ad_ceil_div(ad_max(items, BLOCK_BYTES), plan->block_items) * plan->block_items;
}
