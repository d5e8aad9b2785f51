/* The eight queries of the IRIS-HEP benchmark for analysis description languages (ADL). */
#pragma once

#include <arrayd.h>

enum { ADL_QUERIES = 8, ADL_BINS = 100 };

typedef struct {
    void (*send)(arrayd_client *client); /* one pipeline, which the caller waits for */
    const char *histograms[3];           /* the names that it binds, ended by NULL */
} adl_query;

extern const adl_query adl_queries[ADL_QUERIES];
