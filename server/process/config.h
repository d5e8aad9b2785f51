/* The daemon's settings: flags, which override ARRAYD_* variables, which override defaults. */
#pragma once

#include "kernels/backend.h"
#include "process/log.h"
#include "proto/address.h"

#include <limits.h>
#include <stdio.h>
#include <sys/types.h>

typedef enum { AD_BACKEND_AUTO, AD_BACKEND_CUDA, AD_BACKEND_CPU } ad_backend_choice;

enum { AD_MAX_ADDRESSES = 16 };

typedef struct {
    ad_address each[AD_MAX_ADDRESSES];
    int count; /* 0 for the per-user socket */
} ad_addresses;

typedef struct {
    bool help, version;
    ad_addresses listen;
    mode_t socket_mode;
    char tls_cert[PATH_MAX], tls_key[PATH_MAX], tls_client_ca[PATH_MAX]; /* empty for none */
    bool insecure;
    bool watch_stdin;
    int64_t max_connections, buffer_limit;
    int64_t hello_timeout_ms, stall_timeout_ms, peer_timeout_ms;
    ad_backend_choice backend;
    int64_t device;
    int64_t memory_limit;  /* 0 for the back end's default */
    char tokens[PATH_MAX]; /* empty for none */
    int64_t max_user_connections;
    int64_t max_names;
    int64_t pinned_limit;
    int64_t max_descriptors;
    int64_t workers;
    int64_t threads; /* 0 for all cores */
    int64_t poll_ns;
    ad_jit_mode jit;
    char cache_dir[PATH_MAX]; /* empty for none */
    char record[PATH_MAX];    /* likewise */
    int64_t record_limit;
    char state_dir[PATH_MAX]; /* empty for none */
    ad_address metrics;       /* none unless it is TCP */
    ad_log_level log_level;
    ad_log_format log_format;
    int64_t slow_request_ns; /* 0 for none */
} ad_config;

AD_MUST_CHECK ad_status ad_config_load(int argc, char *const *argv, ad_config *, ad_error *);

void ad_config_print_help(FILE *);
