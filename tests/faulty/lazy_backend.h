/* The CPU back end, made to behave as a GPU may: copies, fills, reductions and releases happen only
 * when their stream is waited for. It also counts, blocks and fails on demand. */
#pragma once

#include "kernels/stream.h"

#include <semaphore.h>
#include <stdatomic.h>

typedef struct {
    atomic_int waits, allocations, offset_checks, parent_checks;
    atomic_bool fail_waits, prompt_reductions;
    atomic_int fail_allocation; /* counts down; the one that reaches 0 fails, and all after it */

    /* The next scatter, or the next wait, posts `entered` and waits for `released`. The scatter
     * says that it is stalling, and the wait does not. */
    atomic_bool gated, wait_gated;
    sem_t entered, released;
    sem_t stalled; /* posted whenever a stream's owner has been told of a stall */
} lazy_controls;

extern lazy_controls lazy;

ad_backend *lazy_backend_open(void);
