/* What may happen during a save: other requests, a failing disk, and kill -9. */
#include "e2e/stateful.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>
#include <xxhash.h>

enum { KILLS = 200 };

static void put_two(void)
{
    assert_call("'shape'", "put", "{'x': [1, 2], 'out': '/a'}");
    assert_call("'shape'", "put", "{'x': [3, 4], 'out': '/b'}");
}

static void assert_restores(const char *a, const char *b)
{
    state_kill();
    state_start();
    ck_assert_str_eq(wire_items(state.client, "/a"), a);
    ck_assert_str_eq(wire_items(state.client, "/b"), b);
    state_stop();
}

/* Returns a client whose save has taken its instant, and is held before its first byte. */
static wire *begin_save(void)
{
    wire *saver = wire_connect(state.daemon.address);
    wire_queue(saver, "save", "{}");
    faults_hold(saver, FAULT_COPY, 1);
    return saver;
}

static void finish_save(wire *saver)
{
    faults_disarm();
    assert_has(wire_next(saver), "'arrays':2");
    wire_close(saver);
}

START_TEST(others_are_served_and_the_save_is_of_one_instant)
{
    state_start_faulty((const char *[]){"--workers=1", NULL});
    put_two();
    wire *saver = begin_save();
    assert_call("'shape'", "write", "{'x': '/b', 'start': 0, 'value': [9]}");
    assert_call("1", "free", "{'names': ['/a']}");
    ck_assert_str_eq(wire_items(state.client, "/b"), "[9,4]");
    finish_save(saver);
    ck_assert_int_eq(wire_stat(state.client, "memory_used"), 16);
    assert_restores("[1,2]", "[3,4]");
}
END_TEST

/* Returns once the daemon has taken up the request that `client` has queued. */
static void send_and_see_it_start(wire *client, wire *observer)
{
    int64_t requests = wire_stat(observer, "requests");
    wire_flush(client);
    for (requests++; wire_stat(observer, "requests") == requests; requests++)
        usleep(1000);
    usleep(20000); /* to get as far as it can, although the test holds even if it does not */
}

START_TEST(a_write_that_has_begun_is_saved_whole)
{
    state_start_faulty(NULL);
    put_two();
    assert_call("'arrays':2", "save", "{}");
    wire *writer = wire_connect(state.daemon.address), *saver = wire_connect(state.daemon.address);
    wire_queue(writer, "assign", "{'x': '/a', 'at': [null], 'value': 7, 'out': '/a'}");
    faults_hold(writer, FAULT_LAUNCH, 1);
    wire_queue(saver, "save", "{}");
    send_and_see_it_start(saver, state.client);
    finish_save(saver);
    assert_has(wire_next(writer), "'shape'");
    wire_close(writer);
    assert_restores("[7,7]", "[3,4]");
}
END_TEST

START_TEST(a_write_with_no_room_for_a_copy_waits_for_the_save)
{
    state_start_faulty((const char *[]){"--memory-limit=40", NULL});
    put_two();
    wire *saver = begin_save(), *observer = wire_connect(state.daemon.address);
    wire_queue(state.client, "write", "{'x': '/b', 'start': 0, 'value': [9]}");
    send_and_see_it_start(state.client, observer);
    finish_save(saver);
    assert_has(wire_next(state.client), "'shape'");
    wire_close(observer);
    assert_restores("[1,2]", "[3,4]");
}
END_TEST

/* The disk */

static void start_with_changed_array(void)
{
    state_start_faulty(NULL);
    put_two();
    assert_call("'arrays':2", "save", "{}");
    assert_call("'shape'", "write", "{'x': '/a', 'start': 0, 'value': [5]}");
}

START_TEST(files_are_durable_before_the_switch_and_that_before_a_removal)
{
    start_with_changed_array();
    state.faults->disk_call_count = 0;
    assert_call("'arrays':2", "save", "{}");
    state.faults->disk_calls[state.faults->disk_call_count] = '\0';
    ck_assert_str_eq(state.faults->disk_calls, "ffdrdu");
    state_stop();
}
END_TEST

START_TEST(a_failed_sync_or_rename_leaves_a_whole_snapshot)
{
    int nth = 1 + _i / 2;
    bool tries_again = _i % 2, switched = nth == 5;
    start_with_changed_array();
    faults_arm(FAULT_DISK, FAIL_ONCE, nth);
    assert_call("io: ", "save", "{}");
    assert_has(state.client->shown, "Input/output error");
    assert_has(state_listing().text, "arrayd-0000000000000001.data");
    if (tries_again)
        assert_call("'arrays':2", "save", "{}");
    assert_restores(tries_again || switched ? "[5,2]" : "[1,2]", "[3,4]");
}
END_TEST

static void limit_files(rlim_t bytes)
{
    struct rlimit limit;
    ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    ck_assert_int_eq(prlimit(state.daemon.pid, RLIMIT_FSIZE, &limit, NULL), 0);
}

START_TEST(a_full_disk_leaves_the_last_save)
{
    start_with_changed_array();
    char *before = state_fingerprint();
    assert_call("'shape'", "full", "{'shape': [100000], 'dtype': 'int8', 'out': '/large'}");
    limit_files(50000);
    assert_call(".data cannot be written: File too large", "save", "{}");
    assert_same_text(state_fingerprint(), before);
    if (_i) {
        limit_files(RLIM_INFINITY);
        assert_call("'arrays':3", "save", "{}");
        assert_restores("[5,2]", "[3,4]");
    } else {
        kill(state.daemon.pid, SIGTERM);
        ck_assert_int_eq(state_await_exit(), 1);
        assert_same_text(state_fingerprint(), before);
    }
    free(before);
}
END_TEST

START_TEST(more_signals_do_not_cost_the_last_save)
{
    start_with_changed_array();
    faults_arm(FAULT_COPY, HOLD, 1);
    kill(state.daemon.pid, SIGTERM);
    while (!state.faults->holding)
        usleep(1000);
    kill(state.daemon.pid, SIGTERM);
    kill(state.daemon.pid, SIGINT);
    faults_disarm();
    ck_assert_int_eq(state_await_exit(), 0);
    state_start();
    assert_restores("[5,2]", "[3,4]");
}
END_TEST

/* Kills */

#define RANDOM_ITEMS "'shape': [100000], 'dtype': 'float32', 'seed': %d"

static void make_generation(int generation)
{
    assert_call("'shape'", "put", "{'x': [%d], 'out': '/generation'}", generation);
    assert_call("'shape'", "random", "{" RANDOM_ITEMS ", 'out': '/replaced'}", generation);
    assert_call("'shape'", "put", "{'x': '/replaced', 'out': '/alias'}");
    assert_call("'shape'", "write", "{'x': '/in place', 'start': 0, 'value': '/replaced'}");
}

static uint64_t hash_of_reply(void)
{
    msgpack_object_bin data = wire_field(state.client, "data")->via.bin;
    return XXH3_64bits(data.ptr, data.size);
}

static void assert_seeded(const char *name, int seed)
{
    wire_call(state.client, "random", "{" RANDOM_ITEMS "}", seed);
    uint64_t expected = hash_of_reply();
    wire_call(state.client, "get", "{'x': '%s'}", name);
    ck_assert_msg(hash_of_reply() == expected, "%s is not of generation %d", name, seed);
}

static int verify_generation(void)
{
    int generation = (int)strtol(wire_items(state.client, "/generation") + 1, NULL, 10), files = 0;
    assert_seeded("/constant", 0);
    assert_seeded("/replaced", generation);
    assert_seeded("/alias", generation);
    assert_seeded("/in place", generation);
    test_path listing = state_listing();
    for (const char *c = listing.text; *c; c++)
        files += *c == ' ';
    ck_assert_msg(files == 6, "there are leftovers among %s", listing.text);
    return generation;
}

/* The span of the delay follows the length of a save, so that most kills fall within one. */
START_TEST(the_last_acknowledged_save_outlives_any_kill)
{
    state_start();
    assert_call("'shape'", "random", "{" RANDOM_ITEMS ", 'out': '/constant'}", 0);
    assert_call("'shape'", "random", "{" RANDOM_ITEMS ", 'out': '/in place'}", 0);
    make_generation(0);
    assert_call("'arrays':5", "save", "{}");

    unsigned short seed[3] = {1, (unsigned short)test_seed(), (unsigned short)(test_seed() >> 16)};
    double span_us = 5000;
    int saved = 0, before_switch = 0, after_switch = 0, after_reply = 0;
    for (int generation = 1; before_switch + after_switch < KILLS; generation++) {
        make_generation(generation);
        wire_queue(state.client, "save", "{}");
        wire_flush(state.client);
        usleep((useconds_t)(erand48(seed) * span_us));
        kill(state.daemon.pid, SIGKILL);
        const char *reply = wire_next(state.client);
        bool acknowledged = strcmp(reply, WIRE_END) != 0;
        if (acknowledged)
            assert_has(reply, "'arrays':5");
        state_await_exit();

        state_start();
        int found = verify_generation();
        ck_assert_msg(found == generation || (found == saved && !acknowledged),
                      "generation %d was restored after the save of %d", found, generation);
        saved = found;
        ++*(acknowledged ? &after_reply : found == generation ? &after_switch : &before_switch);
        span_us *= acknowledged ? 0.85 : 1.03;
    }
    state_stop();
    printf("saves: killed %d before the switch, %d after it, and %d after the reply\n",
           before_switch, after_switch, after_reply);
    fflush(stdout);
}
END_TEST

TEST_SUITE(saves)
{
    tcase_add_checked_fixture(tests, state_prepare, NULL);
    tcase_set_timeout(tests, 600); /* hundreds of starts, perhaps under a sanitizer */
    tcase_add_test(tests, others_are_served_and_the_save_is_of_one_instant);
    tcase_add_test(tests, a_write_that_has_begun_is_saved_whole);
    tcase_add_test(tests, a_write_with_no_room_for_a_copy_waits_for_the_save);
    tcase_add_test(tests, files_are_durable_before_the_switch_and_that_before_a_removal);
    tcase_add_loop_test(tests, a_failed_sync_or_rename_leaves_a_whole_snapshot, 0, 10);
    tcase_add_loop_test(tests, a_full_disk_leaves_the_last_save, 0, 2);
    tcase_add_test(tests, more_signals_do_not_cost_the_last_save);
    tcase_add_test(tests, the_last_acknowledged_save_outlives_any_kill);
}
