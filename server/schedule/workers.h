/* The worker threads, and how tasks share them, one short run at a time. */
#pragma once

#include "proto/error.h"
#include "schedule/fair_queue.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

typedef struct ad_worker ad_worker;

typedef struct {
    int workers;          /* how many run at once, besides those that are held up */
    int64_t poll_ns;      /* how long an idle worker polls before it sleeps */
    int64_t busy_poll_ns; /* and how long while other workers have tasks */

    /* On the worker's thread: what it keeps for all its tasks. */
    void *context;
    ad_status (*open)(void *context, ad_worker *, void **state, ad_error *);
    void (*close)(void *state);

    /* Under the lock. Quick work needs no kernel and waits for nothing. */
    bool (*has_work)(const ad_task *);
    bool (*has_quick_work)(const ad_task *);
    /* Called with the lock, and returns with it. False if the task has ended, and so may be gone.
     */
    bool (*serve)(ad_task *, void *state);
} ad_scheduler_options;

typedef struct {
    ad_scheduler_options options;
    sem_t opened;       /* posted by each of the first workers, once it is open or has failed */
    atomic_int serving; /* workers that have a task */

    pthread_mutex_t lock; /* for what follows, and for whatever decides that a task has work */
    ad_fair_queue ready;
    ad_worker *workers;
    ad_worker *idle; /* a stack, so that work goes to the one that is still polling */
    int started, running, stalled;
    bool stopping;
} ad_scheduler;

/* Stop it even if this fails. */
AD_MUST_CHECK ad_status ad_scheduler_start(ad_scheduler *, const ad_scheduler_options *,
                                           ad_error *);

/* Once every task has ended. */
void ad_scheduler_stop(ad_scheduler *);

/* Makes a task wait for a worker, if it has work and none. Called with the lock, it unlocks. */
void ad_schedule_and_unlock(ad_scheduler *, ad_task *);

/* The worker is about to be held up for long, so another runs in its place until its task returns.
 */
void ad_worker_stalling(ad_worker *);
