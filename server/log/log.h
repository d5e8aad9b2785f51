/* The daemon's log: one line for each event, on stderr, from any thread. */
#pragma once

#include "proto/base.h"

typedef enum { AD_LOG_INFO, AD_LOG_WARNING, AD_LOG_ERROR } ad_log_level;

void ad_log(ad_log_level, const char *format, ...) AD_PRINTF(2, 3);
