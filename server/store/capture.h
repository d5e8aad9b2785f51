/* All the shared names as they were at one instant. */
#pragma once

#include "store/store.h"

typedef struct {
    ad_text name, owner;
    ad_array array; /* with a reference, which keeps its items from changing */
    bool was_being_written;
} ad_captured;

/* Gives them in order of name, in one block that the caller frees. It waits for the writes in
 * place that had begun, which count as earlier; the caller must have no claim under way. */
AD_MUST_CHECK ad_status ad_store_capture(ad_store *, ad_captured **, size_t *count, ad_error *);
