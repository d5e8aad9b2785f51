/* Reads and writes NumPy's .npy files, versions 1 to 3, for every dtype but bfloat16. */
#pragma once

#include "proto/dtype.h"
#include "proto/error.h"
#include "proto/shape.h"

/* Whatever the file's layout, `data` is row-major, little-endian and aligned. */
typedef struct {
    ad_dtype dtype;
    ad_shape shape;
    const void *data;
    size_t size; /* of data, in bytes */

    void *storage;      /* what ad_npy_close releases */
    size_t mapped_size; /* 0 if storage is on the heap */
} ad_npy;

/* The path "-" is standard input. A regular file that needs no conversion is mapped, so it must
 * not shrink until ad_npy_close. Errors start with the path, and leave nothing to close. */
AD_MUST_CHECK ad_status ad_npy_read(const char *path, ad_npy *array, ad_error *err);

/* The same for a file's bytes, into which `array` may point. */
AD_MUST_CHECK ad_status ad_npy_parse(const void *bytes, size_t size, ad_npy *array, ad_error *err);

/* Also safe on a zeroed or closed array. */
void ad_npy_close(ad_npy *array);

/* The path "-" is standard output. A regular file appears, or is replaced, whole or not at all. */
AD_MUST_CHECK ad_status ad_npy_write(const char *path, ad_dtype dtype, const ad_shape *shape,
                                     const void *data, ad_error *err);
