/* Waits for a stream, and tells a lost device from a call that merely failed. */
#pragma once

#include "kernels/stream.h"

/* An error that spoils queued work is sticky: it fails every later wait too. So if a second wait
 * succeeds, the work is complete and sound, and if this fails, the device is lost. */
static inline ad_status ad_wait(ad_stream *stream)
{
    const ad_runtime *runtime = stream->backend->runtime;
    for (int tries = 0; tries < 2; tries++) {
        if (runtime->wait(stream) == AD_OK)
            return AD_OK;
    }
    return stream->error.code = AD_UNAVAILABLE;
}

static inline ad_status ad_copy_and_wait(ad_stream *stream, void *to, const void *from,
                                         size_t bytes)
{
    AD_TRY(stream->backend->runtime->copy(stream, to, from, bytes));
    return ad_wait(stream);
}
