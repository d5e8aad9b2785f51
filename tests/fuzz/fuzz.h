/* What libFuzzer calls, and how a target reports a broken promise. */
#pragma once

#include "proto/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
#pragma GCC visibility pop

#define REQUIRE(condition) ((condition) ? (void)0 : broken(__FILE__, __LINE__, #condition))

_Noreturn static inline void broken(const char *file, int line, const char *promise)
{
    fprintf(stderr, "%s:%d: not true: %s\n", file, line, promise);
    abort();
}

static inline void require_explained(ad_status status, const ad_error *err)
{
    REQUIRE(err->code == status && err->text[0] && memchr(err->text, '\0', sizeof err->text));
}
