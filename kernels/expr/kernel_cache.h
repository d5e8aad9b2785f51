/* A bounded cache of things that are slow to make, shared by threads. Each is made once however
 * many ask for it, and with no lock held. */
#pragma once

#include "proto/error.h"

AD_BEGIN_C

/* Further threads wait, first come first served, and so their connections are not read. */
enum { AD_MAX_MAKERS = 4 };

typedef struct ad_kernel_cache ad_kernel_cache;
typedef struct ad_cached_kernel ad_cached_kernel;

typedef struct {
    void *context;
    /* Called before the thread makes a kernel, or waits for another thread that does. */
    void (*stalling)(void *context);
    ad_status (*make)(void *context, void **kernel, ad_error *);
} ad_kernel_maker;

/* Beyond `capacity` kernels, the least recently used that are not held go to `destroy`, on a
 * thread that has just made another. NULL if memory ran out. */
ad_kernel_cache *ad_kernel_cache_open(int capacity, void (*destroy)(void *kernel));

/* No kernel may be held. Accepts NULL. */
void ad_kernel_cache_close(ad_kernel_cache *);

/* On success the kernel is held until it is released. A failure is not remembered. */
AD_MUST_CHECK ad_status ad_kernel_cache_hold(ad_kernel_cache *, const void *key, size_t key_size,
                                             const ad_kernel_maker *, ad_cached_kernel **,
                                             ad_error *);

void *ad_cached_kernel_value(const ad_cached_kernel *);
void ad_cached_kernel_release(ad_cached_kernel *);

AD_END_C
