/* One client's socket, between the event loop and a session.
 *
 * libuv watches the sockets, but they are read and written here: its streams can be used only on
 * the loop's thread, and a worker that writes its own replies saves every request a hand-off. */
#pragma once

#include "execution/engine.h"

#include <pthread.h>
#include <uv.h>

typedef struct ad_connection ad_connection;

/* What the connections of one loop share. */
typedef struct {
    uv_loop_t loop;
    ad_engine *engine;
    ad_connection *first;
    bool stopping;
    uint64_t poll_ns, last_input_ns, last_work_ns;
    uv_idle_t poller; /* keeps the loop from sleeping while it is active */

    uv_async_t doorbell;
    pthread_mutex_t lock;
    ad_connection *calling; /* those that a worker wants the loop to look at; under the lock */

    uint8_t read_buffer[64 << 10];
} ad_connections;

/* After the loop is initialised. Returns a libuv status. */
AD_MUST_CHECK int ad_connections_init(ad_connections *, ad_engine *, int64_t poll_ns);

/* Takes over a non-blocking socket. */
void ad_connections_add(ad_connections *, int socket, bool is_tcp);

/* Closes each once what it has sent is answered. The second time, it drops what has not started. */
void ad_connections_stop(ad_connections *);
