/* What the daemon does once its device is lost. */
#include "e2e/stateful.h"

#include <signal.h>
#include <sys/socket.h>

static char *snapshot;

/* Leaves a saved array, and a change to it that is not saved. */
static void start_with_unsaved_change(void)
{
    state_prepare();
    state_start_faulty(NULL);
    assert_call("'shape'", "put", "{'x': [1, 2], 'out': '/x'}");
    assert_call("'arrays':1", "save", "{}");
    assert_call("'shape'", "write", "{'x': '/x', 'start': 0, 'value': [7]}");
    snapshot = state_fingerprint();
}

static void assert_fails_and_leaves_snapshot(void)
{
    ck_assert_int_eq(state_await_exit(), 1);
    assert_same_text(state_fingerprint(), snapshot);
    free(snapshot);
    state_start();
    ck_assert_str_eq(wire_items(state.client, "/x"), "[1,2]");
    state_stop();
}

static void lose_device(void)
{
    faults_arm(FAULT_DEVICE, FAIL_ONWARD, 1);
}

START_TEST(everything_is_unavailable_until_it_exits_by_itself)
{
    static const char *const ops[] = {"ping", "hello", "stats", "list", "ops", "save", "nonsense"};
    wire *other = wire_connect(state.daemon.address);
    lose_device();
    assert_call("unavailable: ", "get", "{'x': '/x'}");
    assert_has(wire_call(other, "ping", "{}"), "unavailable: the device is lost");
    for (size_t i = 0; i < AD_COUNT(ops); i++)
        wire_queue(other, ops[i], "{'chain': true}");
    for (size_t i = 0; i < AD_COUNT(ops); i++)
        assert_has(wire_next(other), "unavailable: ");
    ck_assert_str_eq(wire_next(other), WIRE_END);
    wire_close(other);

    char *log = daemon_log(&state.daemon);
    assert_has(log, "error the device is lost, so the daemon stops itself: an injected fault");
    free(log);
    assert_fails_and_leaves_snapshot();
}
END_TEST

START_TEST(it_exits_although_a_worker_never_returns)
{
    wire *stuck = wire_connect(state.daemon.address);
    wire_queue(stuck, "assign", "{'x': '/x', 'at': [0], 'value': 1, 'out': '/x'}");
    faults_hold(stuck, FAULT_LAUNCH, 1);
    lose_device();
    assert_call("unavailable: ", "stats", "{}");
    assert_fails_and_leaves_snapshot();
    wire_close(stuck);
}
END_TEST

START_TEST(a_loss_during_a_save_leaves_the_last_one)
{
    wire_queue(state.client, "save", "{}");
    faults_hold(state.client, FAULT_COPY, 1);
    lose_device();
    state.faults->holding = false;
    assert_has(wire_next(state.client), "unavailable: ");
    kill(state.daemon.pid, SIGTERM);
    assert_fails_and_leaves_snapshot();
}
END_TEST

START_TEST(a_loss_that_only_the_shutdown_meets_is_a_failure)
{
    shutdown(state.client->socket, SHUT_WR);
    ck_assert_str_eq(wire_next(state.client), WIRE_END);
    lose_device();
    kill(state.daemon.pid, SIGTERM);
    assert_fails_and_leaves_snapshot();
}
END_TEST

START_TEST(a_failed_compile_is_no_loss)
{
    faults_arm(FAULT_LAUNCH, FAIL_ONWARD, 1);
    assert_call("unavailable: an injected fault", "eval", "{'expr': 'a + 1', 'vars': {'a': '/x'}}");
    assert_call("pong", "ping", "{}");
    ck_assert_str_eq(wire_items(state.client, "/x"), "[7,2]");
    state_stop();
    free(snapshot);
}
END_TEST

TEST_SUITE(device_loss)
{
    tcase_add_checked_fixture(tests, start_with_unsaved_change, NULL);
    tcase_add_test(tests, everything_is_unavailable_until_it_exits_by_itself);
    tcase_add_test(tests, it_exits_although_a_worker_never_returns);
    tcase_add_test(tests, a_loss_during_a_save_leaves_the_last_one);
    tcase_add_test(tests, a_loss_that_only_the_shutdown_meets_is_a_failure);
    tcase_add_test(tests, a_failed_compile_is_no_loss);
}
