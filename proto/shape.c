#include "proto/shape.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

int64_t ad_shape_length(const ad_shape *shape)
{
    /* Saturating, rather than stopping, lets a later zero extent empty the array. */
    int64_t length = 1;
    for (int i = 0; i < shape->rank; i++) {
        if (__builtin_mul_overflow(length, shape->dims[i], &length))
            length = INT64_MAX;
    }
    return length;
}

bool ad_shape_equal(const ad_shape *a, const ad_shape *b)
{
    return a->rank == b->rank && memcmp(a->dims, b->dims, a->rank * sizeof a->dims[0]) == 0;
}

ad_shape_text ad_shape_format(const ad_shape *shape)
{
    ad_shape_text out = {"["};
    size_t used = 1;
    for (int i = 0; i < shape->rank; i++) {
        used += snprintf(out.text + used, sizeof out.text - used, "%s%" PRId64, i ? ", " : "",
                         shape->dims[i]);
    }
    out.text[used] = ']';
    return out;
}
