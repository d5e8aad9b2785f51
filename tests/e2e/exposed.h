/* Daemons with TLS or tokens, whose files lie in a new working folder of the test's. */
#pragma once

#include "support/certificates.h"
#include "support/daemon.h"

#define TLS_FLAGS "--tls-cert", "server.pem", "--tls-key", "server.key"
#define TOKEN_FLAGS "--tokens", "tokens"
#define TEST_TOKEN "open-sesame"

/* A checked fixture. The folder gets ca.pem, server.pem for loopback, their keys, and a tokens file
 * in which TEST_TOKEN is an admin's. */
void enter_exposed_folder(void);

/* It listens on TCP too. It is the suite_daemon, so that shell() reaches it. */
void start_exposed(const char *const *flags);
void stop_exposed(void);

void say_hello(wire *);
