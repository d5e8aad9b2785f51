/* Certificates made for one test, and a bare client that speaks TLS. */
#pragma once

#include "support/process.h"
#include "support/wire.h"

#include <openssl/ssl.h>

/* Writes NAME.pem and NAME.key in the folder. With no issuer it is a CA; `names` is then NULL, and
 * otherwise such as "DNS:localhost,IP:127.0.0.1". It has expired if `days` is negative. */
void make_certificate(const char *folder, const char *name, const char *issuer, const char *names,
                      int days);

/* NULL if the handshake fails. It trusts anyone, and speaks only that version of TLS. */
wire *wire_try_tls(const char *address, int version);
wire *wire_connect_tls(const char *address);
SSL *wire_tls(const wire *);
void wire_close_tls(wire *);
