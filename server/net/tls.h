/* The daemon's certificate, and what it asks of TLS clients. */
#pragma once

#include "proto/error.h"

#include <openssl/types.h>

/* The paths of PEM files; they must outlive it. */
typedef struct {
    const char *certificate, *key;
    const char *client_ca; /* NULL unless clients need certificates */
    SSL_CTX *context;      /* once they are loaded */
} ad_tls;

/* Reads the files, the first time or again. A failure changes nothing, and connections keep what
 * they started with. */
AD_MUST_CHECK ad_status ad_tls_load(ad_tls *, ad_error *);

void ad_tls_close(ad_tls *);
