/* Finds where a MessagePack message ends, and holds it to the protocol's limits.
 *
 * msgpack-c allocates for whatever count a header claims, so no bytes reach it unscanned. The
 * scan is resumable, allocates nothing and steps over payloads without reading them. */
#pragma once

#include "proto/error.h"
#include "proto/limits.h"

/* Zero it before each message. */
typedef struct {
    size_t scanned;  /* bytes accounted for; past the end of the input while inside a payload */
    uint32_t values; /* claimed by the headers so far, besides the outermost */
    int depth;
    uint32_t unread[AD_MAX_DEPTH]; /* values left in each open array or map */
} ad_frame;

typedef enum {
    AD_FRAME_COMPLETE, /* the message is the first `scanned` bytes */
    AD_FRAME_PARTIAL,  /* it has at least `scanned` bytes; call again with more */
    AD_FRAME_BROKEN,   /* `err` says why; the stream cannot be resumed */
} ad_frame_state;

/* `bytes` starts at the message's first byte on every call, but may move between calls.
 * `max_values` is AD_MAX_VALUES for requests; replies are limited by their size alone. */
ad_frame_state ad_frame_scan(ad_frame *frame, const uint8_t *bytes, size_t length,
                             uint32_t max_values, ad_error *err);
