/* Brings a .npy file into memory, in the layout that the daemon takes. */
#include "npy/header.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FIRST_READ = 64 << 10,
    TILE = 32, /* items along each side of a block that is transposed within the cache */
};

static inline void copy_item(uint8_t *to, const uint8_t *from, int width)
{
    /* Constant sizes compile to single moves. */
    if (width == 8)
        memcpy(to, from, 8);
    else if (width == 4)
        memcpy(to, from, 4);
    else if (width == 2)
        memcpy(to, from, 2);
    else
        *to = *from;
}

/* The first and last axes of an array, whose neighbours are adjacent in `from` and `to`. */
typedef struct {
    int64_t rows, columns;
    int64_t row_stride, column_stride; /* in bytes: of a row in `to`, of a column in `from` */
    int width;
} plane;

static void transpose_plane(uint8_t *to, const uint8_t *from, plane p)
{
    for (int64_t top = 0; top < p.rows; top += TILE) {
        for (int64_t left = 0; left < p.columns; left += TILE) {
            for (int64_t row = top; row < ad_min(top + TILE, p.rows); row++) {
                for (int64_t column = left; column < ad_min(left + TILE, p.columns); column++) {
                    copy_item(to + row * p.row_stride + column * p.width,
                              from + column * p.column_stride + row * p.width, p.width);
                }
            }
        }
    }
}

/* For a rank of 2 or more, and no empty axis. */
static void reverse_axes(uint8_t *to, const uint8_t *from, const ad_shape *shape, int width)
{
    int last = shape->rank - 1;
    int64_t rows = shape->dims[0], columns = shape->dims[last];
    int64_t planes = ad_shape_length(shape) / rows / columns;
    plane p = {rows, columns, planes * columns * width, planes * rows * width, width};
    for (int64_t target = 0; target < planes; target++) {
        int64_t source = 0, rest = target;
        for (int axis = last - 1; axis > 0; axis--) {
            source = source * shape->dims[axis] + rest % shape->dims[axis];
            rest /= shape->dims[axis];
        }
        transpose_plane(to + target * columns * width, from + source * rows * width, p);
    }
}

static void swap_bytes(void *items, size_t size, int width)
{
    uint16_t *halves = items;
    uint32_t *words = items;
    uint64_t *doubles = items;
    for (size_t i = 0; i < size / width; i++) {
        if (width == 8)
            doubles[i] = __builtin_bswap64(doubles[i]);
        else if (width == 4)
            words[i] = __builtin_bswap32(words[i]);
        else
            halves[i] = __builtin_bswap16(halves[i]);
    }
}

static ad_status convert(const ad_npy_header *header, ad_npy *array, ad_error *err)
{
    int width = ad_dtype_width(header->dtype);
    bool transposed = header->fortran_order && header->shape.rank > 1;
    bool aligned = (uintptr_t)array->data % width == 0;
    if (array->size == 0 || (aligned && !transposed && !header->big_endian))
        return AD_OK;

    uint8_t *copy = calloc(array->size, 1);
    if (!copy)
        return ad_fail(err, AD_OUT_OF_MEMORY, "no memory to convert %zu bytes", array->size);
    if (transposed)
        reverse_axes(copy, array->data, &header->shape, width);
    else
        memcpy(copy, array->data, array->size);
    if (header->big_endian)
        swap_bytes(copy, array->size, width);
    array->data = array->storage = copy;
    return AD_OK;
}

ad_status ad_npy_parse(const void *bytes, size_t size, ad_npy *array, ad_error *err)
{
    *array = (ad_npy){0};
    ad_npy_header header;
    AD_TRY(ad_npy_parse_header(bytes, size, &header, err));
    if (size - header.data_offset < header.data_size) {
        return ad_fail(err, AD_INVALID, "cut off: %s %s needs %zu bytes of data, but %zu are there",
                       ad_dtype_name(header.dtype), ad_shape_format(&header.shape).text,
                       header.data_size, size - header.data_offset);
    }
    *array = (ad_npy){.dtype = header.dtype,
                      .shape = header.shape,
                      .data = (const uint8_t *)bytes + header.data_offset,
                      .size = header.data_size};
    return convert(&header, array, err);
}

/* Reads on until `file` has `wanted` bytes or the stream ends. The buffer grows with what arrives,
 * never with what a header claims. */
static ad_status read_until(int fd, size_t wanted, ad_npy *file, ad_error *err)
{
    size_t capacity = file->size;
    while (file->size < wanted) {
        if (file->size == capacity) {
            capacity = ad_min((int64_t)wanted, ad_max(FIRST_READ, 2 * (int64_t)capacity));
            void *grown = realloc(file->storage, capacity);
            if (!grown)
                return ad_fail(err, AD_OUT_OF_MEMORY, "no memory to read %zu bytes", wanted);
            file->storage = grown;
        }
        ssize_t got = read(fd, (uint8_t *)file->storage + file->size, capacity - file->size);
        if (got == 0)
            break;
        if (got > 0)
            file->size += got;
        else if (errno != EINTR)
            return ad_fail(err, AD_IO, "%s", strerror(errno));
    }
    return AD_OK;
}

/* Takes one array's bytes and no more, since a stream may hold several. */
static ad_status read_stream(int fd, ad_npy *file, ad_error *err)
{
    ad_npy_header header;
    AD_TRY(read_until(fd, AD_NPY_PREFIX_SIZE, file, err));
    AD_TRY(ad_npy_measure_header(file->storage, file->size, &header.data_offset, err));
    AD_TRY(read_until(fd, header.data_offset, file, err));
    AD_TRY(ad_npy_parse_header(file->storage, file->size, &header, err));
    return read_until(fd, ad_min((int64_t)header.data_size, INT64_MAX / 2) + header.data_offset,
                      file, err);
}

static bool map_file(int fd, ad_npy *file)
{
    struct stat about;
    if (fstat(fd, &about) != 0 || !S_ISREG(about.st_mode) || about.st_size == 0)
        return false;
    void *bytes = mmap(NULL, about.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return false;
    *file = (ad_npy){.storage = bytes, .size = about.st_size, .mapped_size = about.st_size};
    return true;
}

static ad_status load_file(const char *path, ad_npy *file, ad_error *err)
{
    if (strcmp(path, "-") == 0)
        return read_stream(STDIN_FILENO, file, err);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return ad_fail(err, AD_IO, "%s", strerror(errno));
    ad_status status = map_file(fd, file) ? AD_OK : read_stream(fd, file, err);
    close(fd);
    return status;
}

ad_status ad_npy_read(const char *path, ad_npy *array, ad_error *err)
{
    *array = (ad_npy){0};
    ad_npy file = {0};
    ad_error cause;
    ad_status status = load_file(path, &file, &cause);
    if (status == AD_OK)
        status = ad_npy_parse(file.storage, file.size, array, &cause);

    if (status == AD_OK && !array->storage) {
        array->storage = file.storage;
        array->mapped_size = file.mapped_size;
        return AD_OK;
    }
    ad_npy_close(&file);
    if (status != AD_OK) {
        ad_error_set(err, status, "%.300s: %s", strcmp(path, "-") == 0 ? "standard input" : path,
                     cause.text);
    }
    return status;
}

void ad_npy_close(ad_npy *array)
{
    if (array->mapped_size > 0)
        munmap(array->storage, array->mapped_size);
    else
        free(array->storage);
    *array = (ad_npy){0};
}
