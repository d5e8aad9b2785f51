/* Runs shell commands as a user of arrayctl would: it is on the path, $ARRAYD_CONNECT is the
 * suite's daemon, $TCP is its other address, and the working folder is the daemon's. */
#pragma once

#include "support/daemon.h"

typedef struct {
    int status;
    char *out, *err;
} shell_result;

/* The result lasts until the next command. */
const shell_result *shell(const char *format, ...) ARRAYD_FORMAT(1, 2);

/* It succeeds in silence but for exactly this output. */
void expect_output(const char *command, const char *output);

/* It exits with `status`, and standard error has these words. */
void expect_complaint(const char *command, int status, const char *words);

/* A file of the source tree, which a machine that only runs the tests may lack. */
#define SOURCE_FILE(path) ARRAYD_SOURCE_DIR "/" path
