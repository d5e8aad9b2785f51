/* Daemons with --metrics. */
#pragma once

#include "support/daemon.h"
#include "support/http.h"

#define METRICS_FLAGS "--metrics", "127.0.0.1:0"

/* Waits for the log to name it. */
int metrics_port(const test_daemon *);

/* One sample of a new scrape, as in arrayd_requests_total{op='ping'}; -1 if there is none. */
double metric(const test_daemon *, const char *series);

void await_metric(const test_daemon *, const char *series, double value);

#define assert_metric(daemon, series, value) ck_assert_double_eq(metric(daemon, series), value)
