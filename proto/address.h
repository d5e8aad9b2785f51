/* Where a daemon listens: "unix:PATH", "tcp:HOST:PORT" or "tls:HOST:PORT", with an IPv6 host in
 * brackets. */
#pragma once

#include "proto/error.h"

typedef struct {
    bool is_tcp;
    bool is_tls;    /* and so TCP too */
    char path[108]; /* the size of sun_path */
    char host[256];
    char port[6];
} ad_address;

typedef struct {
    char text[272];
} ad_address_text;

AD_MUST_CHECK ad_status ad_address_parse(const char *text, ad_address *address, ad_error *err);

/* The per-user socket: $XDG_RUNTIME_DIR/arrayd.sock, or else /tmp/arrayd-UID/arrayd.sock.
 * Anyone can create a folder in /tmp, so the daemon checks who owns it, and clients who answers. */
AD_MUST_CHECK ad_status ad_address_default(ad_address *address, ad_error *err);

ad_address_text ad_address_format(const ad_address *address);

struct sockaddr;
bool ad_is_loopback(const struct sockaddr *name);
