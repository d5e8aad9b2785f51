#include "schedule/workers.h"

#include "proto/support/clock.h"

#include <stdlib.h>

/* Workers started in place of those that are held up, and then kept. */
enum { MAX_SPARES = 32 };

struct ad_worker {
    ad_scheduler *scheduler;
    ad_worker *next, *next_idle;
    pthread_t thread;
    sem_t *opened; /* posted once `open_error` is set, if anyone waits for that */
    ad_error open_error;

    sem_t wake;          /* posting costs no system call while the worker polls */
    ad_task *handed;     /* what it is woken for; NULL to stop */
    atomic_bool is_next; /* one of the two idle workers that get the next tasks */
    bool stalled;
    void *state;
};

static ad_worker *start_worker(ad_scheduler *scheduler, sem_t *opened);

/* Scheduling, under the lock */

static void make_ready(ad_scheduler *scheduler, ad_task *task)
{
    task->scheduled = true;
    ad_fair_queue_push(&scheduler->ready, task);
}

/* The last spares are kept for users who have no worker, whatever the others are held up by. One
 * more is kept for quick work, so that long requests can be stopped however many there are. */
static ad_task *take_ready(ad_scheduler *scheduler)
{
    if (!scheduler->ready.first_ready || scheduler->running >= scheduler->options.workers)
        return NULL;
    int spares = scheduler->running + scheduler->stalled - scheduler->options.workers;
    bool scarce = spares >= MAX_SPARES / 2;
    ad_task *task = spares < MAX_SPARES ? ad_fair_queue_pop(&scheduler->ready, scarce) : NULL;
    bool only_quick_work = !task && scarce;
    if (only_quick_work)
        task = ad_fair_queue_pop_if(&scheduler->ready, scheduler->options.has_quick_work);
    if (task) {
        task->only_quick_work = only_quick_work;
        scheduler->running++;
    }
    return task;
}

/* The worker to wake, if one is idle and a task may go. */
static ad_worker *hand_over(ad_scheduler *scheduler)
{
    ad_worker *worker = scheduler->idle;
    ad_task *task = worker ? take_ready(scheduler) : NULL;
    if (!task)
        return NULL;
    scheduler->idle = worker->next_idle;
    worker->handed = task;
    return worker;
}

static void dispatch_and_unlock(ad_scheduler *scheduler)
{
    ad_worker *worker = hand_over(scheduler);
    pthread_mutex_unlock(&scheduler->lock);
    if (worker)
        sem_post(&worker->wake);
}

void ad_schedule_and_unlock(ad_scheduler *scheduler, ad_task *task)
{
    if (!task->scheduled && scheduler->options.has_work(task))
        make_ready(scheduler, task);
    dispatch_and_unlock(scheduler);
}

void ad_worker_stalling(ad_worker *worker)
{
    if (worker->stalled)
        return;
    worker->stalled = true;

    ad_scheduler *scheduler = worker->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    scheduler->running--;
    scheduler->stalled++;
    int wanted = scheduler->options.workers + (int)ad_min(scheduler->stalled, MAX_SPARES + 1);
    bool needs_spare = scheduler->started < wanted;
    scheduler->started += needs_spare;
    dispatch_and_unlock(scheduler);
    if (needs_spare)
        start_worker(scheduler, NULL);
}

/* A worker's life */

/* True if the worker was woken meanwhile. */
static bool poll_for_task(ad_worker *worker)
{
    const ad_scheduler *scheduler = worker->scheduler;
    const ad_scheduler_options *options = &scheduler->options;
    int64_t began = ad_now_ns(), last_work = began;
    for (int64_t now = began; now - last_work < options->poll_ns; now = ad_now_ns()) {
        if (sem_trywait(&worker->wake) == 0)
            return true;
        /* Rarely, because the others keep writing `serving`. */
        if (now - last_work > options->poll_ns / 2 && now - began < options->busy_poll_ns &&
            worker->is_next && scheduler->serving > 0)
            last_work = now;
    }
    return false;
}

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue; /* a signal */
}

/* Called with the lock, and returns with it. NULL once the scheduler stops. */
static ad_task *next_task(ad_worker *worker)
{
    ad_scheduler *scheduler = worker->scheduler;
    ad_task *task = take_ready(scheduler);
    /* The end of one task's run can let two users go: its own, and one that found workers scarce.
     */
    ad_worker *second = task ? hand_over(scheduler) : NULL;
    if (second)
        sem_post(&second->wake);
    if (task || scheduler->stopping)
        return task;
    worker->handed = NULL;
    worker->next_idle = scheduler->idle;
    scheduler->idle = worker;
    worker->is_next = true;
    if (worker->next_idle && worker->next_idle->next_idle)
        worker->next_idle->next_idle->is_next = false;
    pthread_mutex_unlock(&scheduler->lock);
    if (!poll_for_task(worker))
        await(&worker->wake);
    pthread_mutex_lock(&scheduler->lock);
    return worker->handed;
}

static void serve_tasks(ad_worker *worker)
{
    ad_scheduler *scheduler = worker->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    for (ad_task *task; (task = next_task(worker));) {
        ad_user_queue *queue = task->queue;
        scheduler->serving++;
        if (scheduler->options.serve(task, worker->state)) {
            task->scheduled = false;
            if (scheduler->options.has_work(task))
                make_ready(scheduler, task);
        }
        if (worker->stalled)
            scheduler->stalled--;
        else
            scheduler->running--;
        worker->stalled = false;
        queue->serving--;
        scheduler->serving--;
    }
    pthread_mutex_unlock(&scheduler->lock);
}

static void *work(void *context)
{
    ad_worker *worker = context;
    const ad_scheduler_options *options = &worker->scheduler->options;
    ad_status status = options->open(options->context, worker, &worker->state, &worker->open_error);
    if (worker->opened)
        sem_post(worker->opened);
    if (status == AD_OK) {
        serve_tasks(worker);
        options->close(worker->state);
    }
    return NULL;
}

/* NULL if the system refuses. The scheduler then merely has one spare fewer. */
static ad_worker *start_worker(ad_scheduler *scheduler, sem_t *opened)
{
    ad_worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return NULL;
    worker->scheduler = scheduler;
    worker->opened = opened;
    sem_init(&worker->wake, 0, 0);
    if (pthread_create(&worker->thread, NULL, work, worker) != 0) {
        free(worker);
        return NULL;
    }
    pthread_setname_np(worker->thread, "arrayd-worker");
    pthread_mutex_lock(&scheduler->lock);
    worker->next = scheduler->workers;
    scheduler->workers = worker;
    pthread_mutex_unlock(&scheduler->lock);
    return worker;
}

ad_status ad_scheduler_start(ad_scheduler *scheduler, const ad_scheduler_options *options,
                             ad_error *err)
{
    *scheduler = (ad_scheduler){*options, .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                                .started = options->workers};
    sem_init(&scheduler->opened, 0, 0);
    for (int i = 0; i < scheduler->options.workers; i++) {
        const ad_worker *worker = start_worker(scheduler, &scheduler->opened);
        if (!worker)
            return ad_fail(err, AD_UNAVAILABLE, "the system refused a thread for worker %d", i + 1);
        await(&scheduler->opened);
        if (worker->open_error.code != AD_OK) {
            *err = worker->open_error;
            return err->code;
        }
    }
    return AD_OK;
}

void ad_scheduler_stop(ad_scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    scheduler->stopping = true;
    for (; scheduler->idle; scheduler->idle = scheduler->idle->next_idle)
        sem_post(&scheduler->idle->wake);
    ad_worker *workers = scheduler->workers;
    pthread_mutex_unlock(&scheduler->lock);

    for (ad_worker *worker = workers, *next; worker; worker = next) {
        next = worker->next;
        pthread_join(worker->thread, NULL);
        free(worker);
    }
    ad_fair_queue_clear(&scheduler->ready);
}
