#include "kernels/expr/kernel_cache.h"

#include "kernels/expr/compile_counts.h"
#include "kernels/expr/hash.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>

enum { BUCKETS = 1024 };

ad_compile_counts ad_compiles;

struct ad_cached_kernel {
    LIST_ENTRY(ad_cached_kernel) in_bucket;
    TAILQ_ENTRY(ad_cached_kernel) by_age;
    atomic_int holders; /* rises only under the lock */
    bool ready;
    void *value;
    size_t key_size;
    char key[];
};

LIST_HEAD(bucket, ad_cached_kernel);

struct ad_kernel_cache {
    pthread_mutex_t lock;
    pthread_cond_t settled; /* a kernel became ready, or failed */
    int count, capacity;
    uint64_t claimed, finished; /* kernels to make, ever */
    void (*destroy)(void *kernel);
    TAILQ_HEAD(, ad_cached_kernel) oldest_first;
    struct bucket buckets[BUCKETS];
};

ad_kernel_cache *ad_kernel_cache_open(int capacity, void (*destroy)(void *kernel))
{
    ad_kernel_cache *cache = calloc(1, sizeof *cache);
    if (!cache)
        return NULL;
    pthread_mutex_init(&cache->lock, NULL);
    pthread_cond_init(&cache->settled, NULL);
    cache->capacity = capacity;
    cache->destroy = destroy;
    TAILQ_INIT(&cache->oldest_first);
    return cache;
}

void ad_kernel_cache_close(ad_kernel_cache *cache)
{
    if (!cache)
        return;
    for (ad_cached_kernel *entry = TAILQ_FIRST(&cache->oldest_first), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, by_age);
        cache->destroy(entry->value);
        free(entry);
    }
    ad_compiles.entries -= cache->count;
    pthread_cond_destroy(&cache->settled);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

/* These are called with the lock held. */

static ad_cached_kernel *find(const struct bucket *bucket, const void *key, size_t key_size)
{
    ad_cached_kernel *entry = LIST_FIRST(bucket);
    while (entry && (entry->key_size != key_size || memcmp(entry->key, key, key_size) != 0))
        entry = LIST_NEXT(entry, in_bucket);
    return entry;
}

static ad_cached_kernel *hold_if_ready(ad_kernel_cache *cache, ad_cached_kernel *entry)
{
    if (!entry || !entry->ready)
        return NULL;
    atomic_fetch_add(&entry->holders, 1);
    ad_compiles.hits++;
    TAILQ_REMOVE(&cache->oldest_first, entry, by_age);
    TAILQ_INSERT_TAIL(&cache->oldest_first, entry, by_age);
    return entry;
}

/* A new entry, held by the caller, who is to make its kernel. */
static ad_cached_kernel *claim(ad_kernel_cache *cache, struct bucket *bucket, const void *key,
                               size_t key_size)
{
    ad_cached_kernel *entry = calloc(1, sizeof *entry + key_size);
    if (!entry)
        return NULL;
    atomic_init(&entry->holders, 1);
    entry->key_size = key_size;
    memcpy(entry->key, key, key_size);
    LIST_INSERT_HEAD(bucket, entry, in_bucket);
    TAILQ_INSERT_TAIL(&cache->oldest_first, entry, by_age);
    cache->count++;
    ad_compiles.entries++;
    return entry;
}

static void forget(ad_kernel_cache *cache, ad_cached_kernel *entry)
{
    LIST_REMOVE(entry, in_bucket);
    TAILQ_REMOVE(&cache->oldest_first, entry, by_age);
    cache->count--;
    ad_compiles.entries--;
}

static void wait_for_turn(ad_kernel_cache *cache)
{
    uint64_t ticket = cache->claimed++;
    while (ticket >= cache->finished + AD_MAX_MAKERS)
        pthread_cond_wait(&cache->settled, &cache->lock);
}

/* And these without it. */

static bool evict_one(ad_kernel_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    ad_cached_kernel *entry =
        cache->count > cache->capacity ? TAILQ_FIRST(&cache->oldest_first) : NULL;
    while (entry && atomic_load(&entry->holders))
        entry = TAILQ_NEXT(entry, by_age);
    if (entry)
        forget(cache, entry);
    pthread_mutex_unlock(&cache->lock);

    if (!entry)
        return false;
    cache->destroy(entry->value);
    free(entry);
    return true;
}

static ad_status make(ad_kernel_cache *cache, ad_cached_kernel *entry, const ad_kernel_maker *maker,
                      ad_error *err)
{
    ad_status status = maker->make(maker->context, &entry->value, err);
    pthread_mutex_lock(&cache->lock);
    if (status == AD_OK) {
        entry->ready = true;
    } else {
        forget(cache, entry);
        free(entry);
    }
    cache->finished++;
    pthread_cond_broadcast(&cache->settled);
    pthread_mutex_unlock(&cache->lock);

    while (status == AD_OK && evict_one(cache))
        continue;
    return status;
}

ad_status ad_kernel_cache_hold(ad_kernel_cache *cache, const void *key, size_t key_size,
                               const ad_kernel_maker *maker, ad_cached_kernel **held, ad_error *err)
{
    struct bucket *bucket = &cache->buckets[ad_hash_bytes(key, key_size) % BUCKETS];
    pthread_mutex_lock(&cache->lock);
    *held = hold_if_ready(cache, find(bucket, key, key_size));
    pthread_mutex_unlock(&cache->lock);
    if (*held)
        return AD_OK;

    maker->stalling(maker->context);
    pthread_mutex_lock(&cache->lock);
    ad_cached_kernel *found;
    while ((found = find(bucket, key, key_size)) && !found->ready)
        pthread_cond_wait(&cache->settled, &cache->lock);
    *held = found ? hold_if_ready(cache, found) : claim(cache, bucket, key, key_size);
    if (*held && !found)
        wait_for_turn(cache);
    pthread_mutex_unlock(&cache->lock);

    if (!*held)
        return ad_fail(err, AD_OUT_OF_MEMORY, "the host has no memory for another kernel");
    return found ? AD_OK : make(cache, *held, maker, err);
}

void *ad_cached_kernel_value(const ad_cached_kernel *entry)
{
    return entry->value;
}

void ad_cached_kernel_release(ad_cached_kernel *entry)
{
    atomic_fetch_sub(&entry->holders, 1);
}
