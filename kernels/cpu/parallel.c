/* The parallel loop over a range. */
#include "kernels/cpu/cpu.h"

#include <stdatomic.h>

/* A loop of this many ordinary chunks takes long enough for other connections to notice. */
enum { STALLING_CHUNKS = 8 };

typedef struct {
    int64_t length, grain;
    ad_chunk_work *work;
    void *context;
} loop;

static ad_pool *pool_of(const ad_stream *stream)
{
    return ((const ad_cpu *)stream->backend)->pool;
}

int ad_cpu_threads(const ad_stream *stream)
{
    return ad_pool_threads(pool_of(stream));
}

static void run_chunk(void *context, int64_t number)
{
    const loop *l = context;
    int64_t begin = number * l->grain;
    int64_t end = begin + ad_min(l->grain, l->length - begin);
    l->work(l->context, (ad_chunk){begin, end, number});
}

void ad_cpu_for(ad_stream *stream, int64_t length, int64_t grain, ad_chunk_work *work,
                void *context)
{
    int64_t chunks = ad_ceil_div(length, grain);
    if (chunks >= STALLING_CHUNKS || length / AD_GRAIN >= STALLING_CHUNKS)
        ad_stream_stalling(stream);
    ad_pool_run(pool_of(stream), chunks, run_chunk, &(loop){length, grain, work, context});
}

void ad_note_bad(ad_first_bad *first, int64_t position)
{
    int64_t seen = atomic_load(first);
    while (seen == AD_NONE_BAD || position < seen) {
        if (atomic_compare_exchange_weak(first, &seen, position))
            return;
    }
}
