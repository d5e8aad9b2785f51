/* SIGTERM and SIGINT. They are blocked, and read from a descriptor, because NVRTC replaces their
 * handlers while it compiles, with one that ends the process at once. */
#pragma once

#include "proto/error.h"

/* Comes before any thread starts. Until they are watched, they still end the process. */
void ad_stop_signals_block(void);

/* After ad_stop_signals_block: sends the process a SIGTERM once its standard input has ended. */
AD_MUST_CHECK ad_status ad_stop_at_end_of_input(ad_error *);

/* A descriptor for this thread, which gives a signalfd_siginfo for each and never blocks; -1 with
 * errno on failure. Once it is closed, they have no effect. */
int ad_stop_signals_watch(void);
