/* The clock that durations are measured with. */
#pragma once

#include <stdint.h>
#include <time.h>

#define AD_SECOND_NS INT64_C(1000000000)

static inline int64_t ad_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * AD_SECOND_NS + now.tv_nsec;
}
