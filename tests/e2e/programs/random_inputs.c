/* The inputs of a random program. */
#include "e2e/programs/random_program.h"

#include <stdlib.h>

enum { MOST_ITEMS = 70000 }; /* a program makes several times as many */

const char *const input_names[INPUT_COUNT] = {"x",   "y",     "mask", "table",
                                              "ids", "lists", "w",    "spans"};

static void replace(program_inputs *inputs, input_id which, arrayd_array array)
{
    free((void *)inputs->arrays[which].data);
    inputs->arrays[which] = array;
}

static int64_t *short_offsets(trial *t, int64_t items, int64_t *count)
{
    int64_t most = 4 * items + 3, *offsets = new_integers(most + 1), n = 0;
    int64_t longest = PICK(t, int64_t, 2, 4, 7);
    double filled = PICK(t, double, 0.5, 1);
    for (; offsets[n] < items || (n < 3 && chance(t, 0.7)); n++) {
        bool must_grow = most - n <= items - offsets[n];
        int64_t length = must_grow || chance(t, filled) ? between(t, must_grow, longest) : 0;
        offsets[n + 1] = ad_min(offsets[n] + length, items);
    }
    *count = n;
    return offsets;
}

static void set_offsets(trial *t, program_inputs *inputs, input_id which, int64_t items)
{
    int64_t count;
    int64_t *offsets =
        which == INPUT_LISTS ? short_offsets(t, items, &count) : any_offsets(t, 0, items, &count);
    replace(inputs, which, arrayd_vector(ARRAYD_INT64, offsets, count + 1));
}

/* Joins some lists to the next, so that there are more combinations of as many items. */
static void move_offsets(trial *t, arrayd_array array)
{
    int64_t *offsets = (int64_t *)array.data;
    double moved = PICK(t, double, 0.05, 1);
    for (int64_t i = 1; i + 1 < array.shape[0]; i += 2)
        offsets[i] = chance(t, moved) ? offsets[i - 1] : offsets[i];
}

static void set_lengths(trial *t, program_inputs *inputs)
{
    arrayd_array *arrays = inputs->arrays;
    int64_t items = any_length(t, ad_min(t->largest, MOST_ITEMS));
    set_offsets(t, inputs, INPUT_LISTS, items);
    set_offsets(t, inputs, INPUT_SPANS, items);
    for (int i = INPUT_X; i <= INPUT_TABLE; i++)
        arrays[i].shape[0] = items;
    arrays[INPUT_TABLE].shape[1] = items > 2000 ? between(t, 1, 4) : PICK(t, int64_t, 1, 3, 16, 64);
    arrays[INPUT_IDS].shape[0] = items ? any_length(t, 2000) : 0;
    arrays[INPUT_W].shape[0] = arrays[INPUT_LISTS].shape[0] - 1;
}

static void set_positions(trial *t, program_inputs *inputs, input_change change)
{
    const arrayd_array *old = &inputs->arrays[INPUT_IDS];
    int64_t items = inputs->arrays[INPUT_X].shape[0], count = old->shape[0];
    arrayd_dtype dtype = change < NEW_DTYPES ? old->dtype
                                             : PICK(t, arrayd_dtype, ARRAYD_INT64, ARRAYD_INT64,
                                                    ARRAYD_INT32, ARRAYD_UINT32);
    arrayd_array ids = arrayd_vector(dtype, new_integers(count), count);
    for (int64_t i = 0; i < count; i++)
        set_bits(ids, i, between(t, 0, items - 1));
    if (count > 0 && chance(t, 0.15))
        set_bits(ids, between(t, 0, count - 1), PICK(t, int64_t, -1, items, INT32_MAX, INT64_MAX));
    replace(inputs, INPUT_IDS, ids);
}

void change_inputs(trial *t, program_inputs *inputs, input_change change)
{
    if (change == SAME_INPUTS)
        return;
    if (change >= NEW_LENGTHS) {
        set_lengths(t, inputs);
    } else {
        move_offsets(t, inputs->arrays[INPUT_LISTS]);
        move_offsets(t, inputs->arrays[INPUT_SPANS]);
    }
    static const input_id plain[] = {INPUT_X, INPUT_Y, INPUT_MASK, INPUT_TABLE, INPUT_W};
    for (size_t i = 0; i < AD_COUNT(plain); i++) {
        arrayd_array *array = &inputs->arrays[plain[i]];
        array->rank = plain[i] == INPUT_TABLE ? 2 : 1;
        if (change == NEW_DTYPES)
            array->dtype = plain[i] == INPUT_MASK ? ARRAYD_BOOL : any_dtype(t);
        /* Sums of positives are inexact, so they show the order of the additions. */
        flavour kind = PICK(t, flavour, ANY_ITEMS, POSITIVES, POSITIVES);
        replace(inputs, plain[i], any_items(t, array->dtype, shape_of(*array), kind));
    }
    set_positions(t, inputs, change);
    bool is_real = change == NEW_DTYPES ? chance(t, 0.5) : strchr(inputs->number, '.') != NULL;
    snprintf(inputs->number, sizeof inputs->number, "%d%s", (int)between(t, 0, 3),
             is_real ? ".625" : "");
}

void inputs_free(program_inputs *inputs)
{
    for (int i = 0; i < INPUT_COUNT; i++)
        free((void *)inputs->arrays[i].data);
}
