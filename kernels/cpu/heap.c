#include "kernels/cpu/heap.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    CACHE_LINE = 64,
    HUGE_PAGE = 2 << 20,
    SMALLEST_KEPT = 128 << 10, /* malloc reuses smaller blocks by itself */
    MOST_KEPT = 256,
    SIZE_CLASS_BITS = 3, /* eight sizes to each doubling: at most an eighth is wasted */
};

typedef struct {
    void *data;
    size_t bytes;
} block;

struct ad_heap {
    pthread_mutex_t lock;
    size_t capacity, kept_bytes;
    int kept_count;
    bool used;             /* since the last trim */
    block kept[MOST_KEPT]; /* oldest first */
};

ad_heap *ad_heap_open(size_t cache_bytes)
{
    ad_heap *heap = calloc(1, sizeof *heap);
    if (!heap)
        return NULL;
    pthread_mutex_init(&heap->lock, NULL);
#ifdef __SANITIZE_ADDRESS__
    cache_bytes = 0; /* reuse would hide overruns and stale pointers */
#endif
    heap->capacity = cache_bytes;
    return heap;
}

static void *remove_block(ad_heap *heap, int i)
{
    block b = heap->kept[i];
    heap->kept_bytes -= b.bytes;
    heap->kept_count--;
    memmove(&heap->kept[i], &heap->kept[i + 1], (heap->kept_count - i) * sizeof b);
    return b.data;
}

/* Frees the oldest blocks until one of `bytes` fits, and returns with the lock held. */
static void lock_with_room(ad_heap *heap, size_t bytes)
{
    pthread_mutex_lock(&heap->lock);
    while (heap->kept_count == MOST_KEPT || heap->kept_bytes + bytes > heap->capacity) {
        void *oldest = remove_block(heap, 0);
        pthread_mutex_unlock(&heap->lock);
        free(oldest);
        pthread_mutex_lock(&heap->lock);
    }
}

static void empty_cache(ad_heap *heap)
{
    lock_with_room(heap, heap->capacity);
    pthread_mutex_unlock(&heap->lock);
}

bool ad_heap_trim(ad_heap *heap)
{
    pthread_mutex_lock(&heap->lock);
    bool stale = !heap->used && heap->kept_count > 0;
    heap->used = false;
    pthread_mutex_unlock(&heap->lock);
    if (stale)
        empty_cache(heap);
    return stale;
}

void ad_heap_close(ad_heap *heap)
{
    empty_cache(heap);
    pthread_mutex_destroy(&heap->lock);
    free(heap);
}

static bool worth_keeping(const ad_heap *heap, size_t bytes)
{
    return bytes >= SMALLEST_KEPT && bytes <= heap->capacity / 2;
}

static size_t block_size(const ad_heap *heap, size_t bytes)
{
    size_t step = heap->capacity > 0 ? CACHE_LINE : 1; /* so that a sanitizer sees the end */
    if (worth_keeping(heap, bytes))
        step = (size_t)1 << (63 - __builtin_clzll(bytes) - SIZE_CLASS_BITS);
    return (bytes + step - 1) / step * step;
}

/* The newest is the likeliest to be in the processor's cache. */
static void *reuse(ad_heap *heap, size_t size)
{
    void *data = NULL;
    pthread_mutex_lock(&heap->lock);
    for (int i = heap->kept_count - 1; i >= 0 && !data; i--) {
        if (heap->kept[i].bytes == size)
            data = remove_block(heap, i);
    }
    pthread_mutex_unlock(&heap->lock);
    return data;
}

static void *allocate_fresh(size_t size)
{
    void *data;
    bool huge = size >= HUGE_PAGE;
    if (posix_memalign(&data, huge ? HUGE_PAGE : CACHE_LINE, size) != 0)
        return NULL;
    if (huge)
        madvise(data, size, MADV_HUGEPAGE); /* only advice, so a refusal does not matter */
    return data;
}

void *ad_heap_allocate(ad_heap *heap, size_t bytes)
{
    if (bytes > INT64_MAX)
        return NULL;
    size_t size = block_size(heap, bytes);
    void *data = worth_keeping(heap, bytes) ? reuse(heap, size) : NULL;
    if (!data)
        data = allocate_fresh(size);
    if (data)
        return data;
    empty_cache(heap);
    return allocate_fresh(size);
}

void ad_heap_release(ad_heap *heap, void *data, size_t bytes)
{
    if (!worth_keeping(heap, bytes)) {
        free(data);
        return;
    }
    size_t size = block_size(heap, bytes);
    lock_with_room(heap, size);
    heap->kept[heap->kept_count++] = (block){data, size};
    heap->kept_bytes += size;
    heap->used = true;
    pthread_mutex_unlock(&heap->lock);
}
