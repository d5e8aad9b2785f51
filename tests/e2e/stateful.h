/* One daemon at a time, with a state directory that outlives it, and faults if they are wanted. */
#pragma once

#include "faulty/faults.h"
#include "support/daemon.h"
#include "support/wire.h"

typedef struct {
    test_path folder; /* the state directory, which the first daemon creates */
    test_daemon daemon;
    wire *client;
    fault_controls *faults; /* of the latest faulty daemon */
} stateful_setting;

extern stateful_setting state;

/* A checked fixture. */
void state_prepare(void);

/* These connect state.client too. `flags` end in NULL. */
void state_start_with(daemon_options);
void state_start(void);
void state_start_faulty(const char *const *flags);

/* By SIGTERM, expecting exit status 0; and by SIGKILL. */
void state_stop(void);
void state_kill(void);

/* Waits for the daemon to exit by itself, and gives its status. */
int state_await_exit(void);

/* Expects a daemon with this one flag more to exit with 1 and say `part`, and to change nothing. */
void state_assert_refused(const char *flag, const char *part);

test_path state_file(const char *name);

/* The names of the directory's entries in order, each followed by a space. */
test_path state_listing(void);

/* A line for each entry, with its name, inode, size and hash. The caller frees it. */
char *state_fingerprint(void);

/* Every array that state.client sees, with its items. The caller frees it. */
char *state_arrays(void);

void faults_arm(int kinds, fault_mode, int nth);

/* True if the fault had struck. */
bool faults_disarm(void);

/* Sends what `client` has queued, and returns once the nth call of that kind is being held. */
void faults_hold(wire *client, int kind, int nth);

/* Calls on state.client, and expects `part` in the reply. */
#define assert_call(part, ...) assert_has(wire_call(state.client, __VA_ARGS__), part)

#define assert_same_text(got, expected)                                                            \
    do {                                                                                           \
        char *got_text = (got);                                                                    \
        ck_assert_msg(strcmp(got_text, expected) == 0, "expected\n%.900s\nbut got\n%.900s",        \
                      expected, got_text);                                                         \
        free(got_text);                                                                            \
    } while (0)
