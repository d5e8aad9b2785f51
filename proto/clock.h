/* The clock that durations are measured with. */
#pragma once

#include <stdint.h>
#include <time.h>

#define AD_MILLISECOND_NS INT64_C(1000000)
#define AD_SECOND_NS INT64_C(1000000000)

static inline int64_t ad_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * AD_SECOND_NS + now.tv_nsec;
}

/* On that clock, as timed waits take it. */
static inline struct timespec ad_moment_after(int64_t milliseconds)
{
    int64_t moment = ad_now_ns() + milliseconds * AD_MILLISECOND_NS;
    return (struct timespec){moment / AD_SECOND_NS, moment % AD_SECOND_NS};
}
