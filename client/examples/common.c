#include "common.h"

#include "npy/npy.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void fail(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    exit(EXIT_FAILURE);
}

void check(const arrayd_client *client, arrayd_status status)
{
    if (status != ARRAYD_OK)
        fail("%s", arrayd_error(client));
}

arrayd_client *connect_to_daemon(void)
{
    arrayd_client *client = arrayd_new();
    check(client, arrayd_connect(client, NULL));
    return client;
}

int64_t upload_column(arrayd_client *client, const char *folder, const char *name)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s.npy", folder, name) >= PATH_MAX)
        fail("the folder's path is too long");
    ad_npy file;
    ad_error err;
    if (ad_npy_read(path, &file, &err))
        fail("%s", err.text);
    if (file.shape.rank != 1)
        fail("%s has rank %d; expected 1", path, file.shape.rank);

    int64_t length = file.shape.dims[0];
    arrayd_array column = arrayd_vector((arrayd_dtype)file.dtype, file.data, length);
    check(client, arrayd_put(client, name, column));
    ad_npy_close(&file);
    return length;
}

int64_t parse_count(const char *what, const char *text, int64_t most)
{
    char *end;
    int64_t count = strtoll(text, &end, 10);
    if (*end != '\0' || count < 1 || count > most)
        fail("%s is '%s'; expected a whole number from 1 to %" PRId64, what, text, most);
    return count;
}

double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}
