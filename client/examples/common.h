/* What the larger examples share. Each function exits with a message if it fails. */
#pragma once

#include <arrayd.h>

_Noreturn void fail(const char *format, ...) ARRAYD_FORMAT(1, 2);

void check(const arrayd_client *client, arrayd_status status);

/* To $ARRAYD_CONNECT, or else to this user's daemon. */
arrayd_client *connect_to_daemon(void);

/* Uploads the 1-D array FOLDER/NAME.npy as NAME, and returns its length. */
int64_t upload_column(arrayd_client *client, const char *folder, const char *name);

int64_t parse_count(const char *what, const char *text, int64_t most);

double now_ms(void);
