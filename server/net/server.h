/* The event loop, which accepts connections and moves their bytes. */
#pragma once

#include "execution/engine.h"
#include "net/listener.h"

/* Serves until SIGTERM or SIGINT, then closes the listeners, finishes the requests under way and
 * returns. The loop polls for `poll_ns` after its last input before it sleeps. */
AD_MUST_CHECK ad_status ad_serve(ad_engine *, ad_listeners *, int64_t poll_ns, ad_error *);
