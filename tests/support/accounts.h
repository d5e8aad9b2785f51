/* Tokens files for tests, in which a user's token is "token-of-" and their name. */
#pragma once

#include "support/wire.h"

/* `users` is like "alice writer 1MiB, bob reader 0". A fourth word replaces the name in a token. */
void write_tokens(const char *path, const char *users);

/* Expects it to succeed, and returns the client. */
wire *log_in(wire *, const char *user);

/* Binds so many bytes. */
const char *make_bytes(wire *, const char *name, long bytes);

#define assert_done(text) assert_has(text, "'shape'")
#define assert_charged(client, bytes) ck_assert_int_eq(wire_stat(client, "user_memory_used"), bytes)
