/* What a test shares, through a mapped file, with faulty_arrayd: the daemon, linked over a back end
 * and a disk that fail on demand. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#define FAULTS_VARIABLE "FAULTY_ARRAYD_CONTROLS" /* the file's path */

enum {
    FAULT_ALLOCATION = 1,
    FAULT_COPY = 2,
    FAULT_LAUNCH = 4,
    FAULT_PIN = 8,
    FAULT_WAIT = 16,
    FAULT_DISK = 32, /* fsync and rename */
    FAULT_DEVICE = FAULT_DISK - 1,
};

typedef enum {
    FAIL_ONCE,
    FAIL_ONWARD, /* with FAULT_DEVICE, that is a lost device */
    HOLD,        /* the call waits for `holding` to be cleared, and then goes on */
} fault_mode;

typedef struct {
    /* The call of these kinds that takes `countdown` to 0 is struck. */
    atomic_int kinds, mode, countdown;
    atomic_bool holding;

    atomic_int allocations, pins; /* not yet given back, apart from the streams' own */

    /* A letter for each call: f and d, fsync of a file and a directory; r, rename; u, unlink. */
    atomic_int disk_call_count;
    char disk_calls[64];
} fault_controls;
