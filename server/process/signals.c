#include "process/signals.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/signalfd.h>
#include <unistd.h>

static sigset_t stop_signals;
static pthread_t exposed; /* the only thread that takes them, so that a slow start can be ended */
static bool is_exposed;
static sem_t watched;
static pthread_t watcher;

static void *take_default_action(void *unused)
{
    pthread_sigmask(SIG_UNBLOCK, &stop_signals, NULL);
    TEMP_FAILURE_RETRY(sem_wait(&watched));
    return unused;
}

void ad_stop_signals_block(void)
{
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);
    sem_init(&watched, 0, 0);
    is_exposed = pthread_create(&exposed, NULL, take_default_action, NULL) == 0;
}

static void *await_end_of_input(void *unused)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    char ignored[256];
    while (TEMP_FAILURE_RETRY(poll(&input, 1, -1)) > 0 &&
           TEMP_FAILURE_RETRY(read(STDIN_FILENO, ignored, sizeof ignored)) > 0)
        continue;
    kill(getpid(), SIGTERM);
    return unused;
}

ad_status ad_stop_at_end_of_input(ad_error *err)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, await_end_of_input, NULL) != 0)
        return ad_fail(err, AD_UNAVAILABLE, "the system refused a thread for --watch-stdin");
    pthread_detach(thread);
    return AD_OK;
}

/* For threads that began before main, as those of a profiler or a sanitizer do. */
static void pass_to_watcher(int number)
{
    pthread_kill(watcher, number);
}

int ad_stop_signals_watch(void)
{
    watcher = pthread_self();
    struct sigaction passing = {.sa_handler = pass_to_watcher, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &passing, NULL);
    sigaction(SIGINT, &passing, NULL);
    sem_post(&watched);
    if (is_exposed)
        pthread_join(exposed, NULL);
    is_exposed = false;
    return signalfd(-1, &stop_signals, SFD_NONBLOCK | SFD_CLOEXEC);
}
