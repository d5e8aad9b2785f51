#include "e2e/monitored.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int metrics_port(const test_daemon *daemon)
{
    static const char start[] = "metrics are at http://127.0.0.1:";
    for (;; usleep(2000)) {
        char *log = daemon_log(daemon);
        const char *line = strstr(log, start);
        int port = line ? (int)strtol(line + strlen(start), NULL, 10) : 0;
        free(log);
        if (port)
            return port;
    }
}

double metric(const test_daemon *daemon, const char *series)
{
    char start[256];
    snprintf(start, sizeof start, "\n%s ", series);
    for (char *c = start; (c = strchr(c, '\''));)
        *c = '"';
    const char *line = strstr(http_body(http_get(metrics_port(daemon), "/metrics")), start);
    return line ? strtod(line + strlen(start), NULL) : -1;
}

void await_metric(const test_daemon *daemon, const char *series, double value)
{
    while (metric(daemon, series) != value)
        usleep(2000);
}
