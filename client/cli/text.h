/* Small conversions between values and the text that people read and type. */
#pragma once

#include "proto/shape.h"

#include <arrayd.h>
#include <stdio.h>

typedef struct {
    char text[40];
} ad_brief;

typedef struct {
    char text[320];
} ad_phrase;

/* Writes control characters, text-direction overrides and bad UTF-8 as JSON's \uXXXX, so that no
 * text can drive a terminal, and JSON stays JSON. */
void ad_put_safe(FILE *out, const char *text);

/* The columns that ad_put_safe takes, counting one for each character. */
int ad_safe_width(const char *text);

/* The fewest digits that read back as the same item: "0.1", "2.0", "nan", "true". */
ad_brief ad_item_text(const arrayd_array *array, int64_t position);

ad_brief ad_bytes_text(double bytes);          /* "1.5 GiB" */
ad_brief ad_duration_text(double nanoseconds); /* "12.3 us" */
ad_brief ad_count_text(double count);          /* "1,234,567" */

ad_shape ad_shape_of(const arrayd_array *array);
arrayd_array ad_view(int dtype, const ad_shape *shape, const void *data);

/* "a, b or c", from a list that ends in NULL. */
ad_phrase ad_join_words(const char *const *words);

/* The place in such a list, or -1. */
int ad_find_word(const char *const *words, const char *word);

/* Finds what a misspelt word meant: set `typed`, offer each candidate, then take the hint. */
typedef struct {
    const char *typed;
    const char *nearest;
    int distance;
} ad_guess;

void ad_guess_offer(ad_guess *guess, const char *candidate);

/* "; did you mean 'x'?", or else `otherwise`. */
ad_phrase ad_guess_hint(const ad_guess *guess, const char *otherwise);
