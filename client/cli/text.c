#include "cli/text.h"

#include "proto/text.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { BAD_CHARACTER = -1, ESCAPE_WIDTH = 6, MAX_GUESSED = 32 };

/* Steps over one UTF-8 character, or over one byte that starts none. */
static int32_t next_character(const char **text)
{
    uint32_t code;
    size_t length = ad_text_decode((ad_text){*text, strnlen(*text, AD_LONGEST_CHARACTER)}, &code);
    *text += length ? length : 1;
    return length ? (int32_t)code : BAD_CHARACTER;
}

static bool is_safe(int32_t code)
{
    return code != BAD_CHARACTER && !ad_is_control(code) && !ad_is_misleading(code);
}

void ad_put_safe(FILE *out, const char *text)
{
    const char *unwritten = text;
    while (*text) {
        const char *start = text;
        int32_t code = next_character(&text);
        if (is_safe(code))
            continue;
        fwrite(unwritten, 1, start - unwritten, out);
        fprintf(out, "\\u%04x", code == BAD_CHARACTER ? 0xFFFD : code);
        unwritten = text;
    }
    fputs(unwritten, out);
}

int ad_safe_width(const char *text)
{
    int width = 0;
    while (*text)
        width += is_safe(next_character(&text)) ? 1 : ESCAPE_WIDTH;
    return width;
}

static ad_brief float_text(double value, bool single)
{
    ad_brief out = {"nan"};
    if (isnan(value))
        return out;
    /* %g drops trailing zeros, so the digits that always survive cover every shorter form. */
    bool subnormal = fabs(value) < (single ? FLT_MIN : DBL_MIN);
    for (int digits = subnormal ? 1 : single ? FLT_DIG : DBL_DIG;; digits++) {
        snprintf(out.text, sizeof out.text, "%.*g", digits, value);
        if (digits == DBL_DECIMAL_DIG ||
            (single ? strtof(out.text, NULL) : strtod(out.text, NULL)) == value)
            break;
    }
    if (value == floor(value) && fabs(value) < 1e16)
        snprintf(out.text, sizeof out.text, "%.1f", strtod(out.text, NULL));
    return out;
}

ad_brief ad_item_text(const arrayd_array *array, int64_t position)
{
    if (array->dtype == ARRAYD_FLOAT32 || array->dtype == ARRAYD_FLOAT64)
        return float_text(arrayd_array_float(array, position), array->dtype == ARRAYD_FLOAT32);
    if (array->dtype == ARRAYD_BOOL)
        return arrayd_array_int(array, position) ? (ad_brief){"true"} : (ad_brief){"false"};

    ad_brief out;
    if (array->dtype == ARRAYD_UINT64)
        snprintf(out.text, sizeof out.text, "%" PRIu64, ((const uint64_t *)array->data)[position]);
    else
        snprintf(out.text, sizeof out.text, "%" PRId64, arrayd_array_int(array, position));
    return out;
}

static ad_brief scaled_text(double value, double step, const char *const *units)
{
    int unit = 0;
    for (; value >= step && units[unit + 1]; unit++)
        value /= step;
    ad_brief out;
    snprintf(out.text, sizeof out.text, "%.*f %s", unit > 0, value, units[unit]);
    return out;
}

ad_brief ad_bytes_text(double bytes)
{
    return scaled_text(bytes, 1024, (const char *const[]){"B", "KiB", "MiB", "GiB", "TiB", NULL});
}

ad_brief ad_duration_text(double nanoseconds)
{
    return scaled_text(nanoseconds, 1000, (const char *const[]){"ns", "us", "ms", "s", NULL});
}

ad_brief ad_count_text(double count)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%.0f", count);
    ad_brief out = {0};
    char *to = out.text;
    for (size_t i = 0, length = strlen(digits); i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *to++ = ',';
        *to++ = digits[i];
    }
    return out;
}

ad_shape ad_shape_of(const arrayd_array *array)
{
    ad_shape shape = {.rank = array->rank};
    memcpy(shape.dims, array->shape, sizeof shape.dims);
    return shape;
}

arrayd_array ad_view(int dtype, const ad_shape *shape, const void *data)
{
    arrayd_array array = {.dtype = (arrayd_dtype)dtype, .rank = shape->rank, .data = data};
    memcpy(array.shape, shape->dims, sizeof array.shape);
    return array;
}

ad_phrase ad_join_words(const char *const *words)
{
    ad_phrase out = {0};
    size_t used = 0;
    for (int i = 0; words[i] && used < sizeof out.text; i++) {
        const char *separator = i == 0 ? "" : words[i + 1] ? ", " : " or ";
        used += snprintf(out.text + used, sizeof out.text - used, "%s%s", separator, words[i]);
    }
    return out;
}

int ad_find_word(const char *const *words, const char *word)
{
    for (int i = 0; words[i]; i++) {
        if (strcmp(words[i], word) == 0)
            return i;
    }
    return -1;
}

/* Insertions, deletions, changes and swaps of neighbours, whatever the case. */
static int edit_distance(const char *a, const char *b)
{
    int rows = (int)strnlen(a, MAX_GUESSED), columns = (int)strnlen(b, MAX_GUESSED);
    int64_t cost[MAX_GUESSED + 1][MAX_GUESSED + 1] = {0};
    for (int i = 0; i <= rows; i++) {
        for (int j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            int64_t change = cost[i - 1][j - 1] + (strncasecmp(a + i - 1, b + j - 1, 1) != 0);
            cost[i][j] = ad_min(change, ad_min(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = ad_min(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return (int)cost[rows][columns];
}

void ad_guess_offer(ad_guess *guess, const char *candidate)
{
    size_t length = strlen(guess->typed);
    int distance = edit_distance(guess->typed, candidate);
    bool close = (size_t)distance * 3 <= length + 1;
    bool abbreviated = length >= 3 && strncmp(guess->typed, candidate, length) == 0;
    if ((close || abbreviated) && (!guess->nearest || distance < guess->distance)) {
        guess->nearest = candidate;
        guess->distance = distance;
    }
}

ad_phrase ad_guess_hint(const ad_guess *guess, const char *otherwise)
{
    ad_phrase out;
    if (guess->nearest)
        snprintf(out.text, sizeof out.text, "; did you mean '%s'?", guess->nearest);
    else
        snprintf(out.text, sizeof out.text, "; %.300s", otherwise);
    return out;
}
