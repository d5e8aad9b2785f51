/* What the CPU kernels share: their declarations, and the parallel loop. */
#pragma once

#include "kernels/cpu/runtime/pool.h"
#include "kernels/stream.h"

#include <stdlib.h> /* for __GLIBC__ */

#define KERNEL(name) ad_status ad_cpu_##name(ad_stream *, ad_##name##_job *);
#include "kernels/kernels.def"

typedef struct {
    ad_backend base;
    ad_pool *pool;
    struct ad_heap *heap;
} ad_cpu;

typedef struct {
    ad_stream base;
    bool deferred_error;
} ad_cpu_stream;

/* On the stream's own thread. */
static inline void ad_cpu_defer_error(ad_stream *stream)
{
    ((ad_cpu_stream *)stream)->deferred_error = true;
}

/* How many items count, of a job that may have a `size`. */
static inline int64_t ad_sized_length(const int64_t *size, int64_t capacity)
{
    return size ? ad_min(*size, capacity) : capacity;
}

/* Compiles a function twice, and picks the AVX2 copy at load time where the processor has it.
 * ThreadSanitizer is not yet running when that choice is made, and only glibc can make it. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) &&                            \
    !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)
#define AD_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define AD_VECTORISED
#endif

/* For a body that is called with constants, so that each call becomes a loop of its own. */
#define AD_INLINE static inline __attribute__((always_inline))

enum { AD_CACHE_LINE = 64 };

/* Asks for the bytes that lie `ahead` of an address, which may be past the end of its array. A
 * kernel that works on a block in several passes would otherwise leave memory idle during them. */
AD_INLINE void ad_prefetch(const void *address, int64_t ahead, int64_t bytes)
{
    for (int64_t i = 0; i < bytes; i += AD_CACHE_LINE)
        __builtin_prefetch((const void *)((uintptr_t)address + ahead + i)); // NOLINT(performance-*)
}

/* Items of light work in a chunk: tens of microseconds, which is what waking a thread costs. */
enum { AD_GRAIN = 1 << 16 };

/* A loop of this many ordinary chunks takes long enough for other connections to notice. */
enum { AD_STALLING_CHUNKS = 8 };

typedef struct {
    int64_t begin, end;
    int64_t number; /* begin / grain */
    const ad_stream *stream;
} ad_chunk;

/* Work that spends more than some milliseconds on one chunk asks this now and then, and gives up.
 */
static inline bool ad_chunk_is_cancelled(ad_chunk chunk)
{
    return ad_stream_is_cancelled(chunk.stream);
}

typedef void ad_chunk_work(void *context, ad_chunk);

int ad_cpu_threads(const ad_stream *);

/* Cuts 0..length-1 into chunks of `grain`, whatever the number of threads, and runs them all, in
 * any order. It tells the stream's owner before a long loop. `work` must not use the stream.
 * If the request is cancelled it fails, and any of the chunks may be left undone. */
AD_MUST_CHECK ad_status ad_cpu_for(ad_stream *, int64_t length, int64_t grain, ad_chunk_work *work,
                                   void *context);

/* The runtime's copy, on all threads. */
AD_MUST_CHECK ad_status ad_cpu_copy(ad_stream *, void *to, const void *from, size_t bytes);

AD_MUST_CHECK ad_status ad_cpu_export_copy(ad_stream *, const void *from, size_t bytes, size_t size,
                                           int *descriptor);

/* The first bad position that any chunk finds. */
typedef _Atomic int64_t ad_first_bad;

/* Lowers `first`, which starts as AD_NONE_BAD, to `position`. */
void ad_note_bad(ad_first_bad *first, int64_t position);
