/* How the event loop treats its clients. */
#pragma once

#include "net/tls.h"

typedef struct {
    ad_tls *tls;     /* for every TCP connection; NULL for none */
    int64_t poll_ns; /* how long the loop polls after its last input before it sleeps */
    int64_t max_connections;
    int64_t hello_ms; /* to finish the handshake and to authenticate */
    int64_t stall_ms; /* to move on, while holding memory that others wait for */
    int64_t peer_ms;  /* for a TCP peer to show that it is alive */
} ad_net_options;
