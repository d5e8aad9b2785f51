/* The clients operation, and arrayctl top over it. */
#include "e2e/exposed.h"
#include "e2e/shell.h"
#include "support/accounts.h"

#include <fcntl.h>
#include <json.h>
#include <math.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

START_TEST(a_connection_shows_its_peer_its_counts_and_its_memory)
{
    start_exposed(NULL);
    wire *local = wire_connect(suite_daemon.address);
    assert_done(make_bytes(local, "a", 1000));
    assert_done(make_bytes(local, "a", 300));
    assert_done(make_bytes(local, "b", 20));
    assert_done(make_bytes(local, "/shared", 5000));
    assert_has(wire_call(local, "free", "{'names': ['b']}"), "1");
    assert_has(wire_call(local, "get", "{'x': 'b'}"), "not_found");

    wire *remote = wire_connect(suite_daemon.tcp_address);
    char expected[80];
    snprintf(expected, sizeof expected, "[{'id':1,'user':nil,'peer':'pid %d',", getpid());
    const char *first = wire_call(remote, "clients", "{'limit': 1}");
    assert_has(first, expected);
    assert_has(first,
               "'last_op':'get','private_bytes':300,'requests':6,'errors':1,'queue_depth':0,");
    ck_assert_int_eq(count_of(first, "'id'"), 1);
    assert_has(wire_call(remote, "clients", "{'after': 1}"),
               "[{'id':2,'user':nil,'peer':'127.0.0.1:");
    assert_has(wire_call(remote, "clients", "{'limit': 10001}"), "limit is 10001; expected 0 to");
    assert_has(wire_call(remote, "clients", "{'after': -1}"), "invalid: ");

    wire_close(local);
    wire_await_stat(remote, "connections", 1);
    ck_assert_int_eq(count_of(wire_call(remote, "clients", "{}"), "'id'"), 1);
    wire_close(remote);
    stop_exposed();
}
END_TEST

START_TEST(only_an_admin_sees_the_connections_of_others)
{
    write_tokens("tokens", "alice writer 1MiB, bob reader 1MiB, root admin unlimited");
    start_exposed(FLAGS(TOKEN_FLAGS, "--hello-timeout", "3600s"));
    wire *stranger = wire_connect(suite_daemon.address);
    wire *alice = log_in(wire_connect(suite_daemon.address), "alice");
    wire *bob = log_in(wire_connect(suite_daemon.address), "bob");
    assert_done(make_bytes(alice, "/x", 2048));
    assert_has(wire_call(stranger, "clients", "{}"), "denied: ");
    const char *seen = wire_call(bob, "clients", "{}");
    ck_assert(count_of(seen, "'id'") == 1 && strstr(seen, "'user':'bob'"));

    const char *table = shell("arrayctl --token token-of-root top --interval 10ms")->out;
    assert_has(table, "USER MEM");
    assert_has(table, "\n 1  -      pid ");
    assert_has(table, "\n 2  alice  pid ");
    assert_has(table, "0 B   2.0 KiB  full\n");
    table = shell("arrayctl --token token-of-bob top --interval 10ms")->out;
    ck_assert(count_of(table, " bob ") == 2 && !strstr(table, "alice"));
    wire_close(stranger);
    wire_close(alice);
    wire_close(bob);
    stop_exposed();
}
END_TEST

START_TEST(without_a_terminal_it_prints_plain_frames)
{
    start_exposed(NULL);
    const shell_result *got = shell("arrayctl top --interval 10ms");
    ck_assert(got->status == 0 && count_of(got->out, "\nMemory    0 B of ") == 1);
    got = shell("arrayctl top --interval 10ms -n 3");
    ck_assert(count_of(got->out, "\nID  PEER ") == 3 && !strchr(got->out, '\033'));
    expect_output("arrayctl top --interval 10ms -n 0 --json | head -n 2 | wc -l", "2\n");
    expect_complaint("arrayctl top --interval 0", 2, "expected 10ms or more");
    expect_complaint("arrayctl top now", 2, "usage: arrayctl top");
    expect_complaint("arrayctl top -n 0 --interval 10ms >/dev/full", 1, "cannot write");
    stop_exposed();
}
END_TEST

static double rise_in(json_object *frame, json_object *counts, const char *key)
{
    return round(json_object_get_double(json_object_object_get(counts, key)) *
                 json_object_get_double(json_object_object_get(frame, "seconds")));
}

/* Between its two samples, top itself asks for stats once and for two pages of clients. */
START_TEST(rates_cover_the_interval_and_clients_come_in_pages)
{
    enum { CLIENTS = 1010 };
    struct rlimit files;
    ck_assert(!getrlimit(RLIMIT_NOFILE, &files));
    ck_assert(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}));
    start_exposed(NULL);
    wire *clients[CLIENTS];
    for (int i = 0; i < CLIENTS; i++) {
        clients[i] = wire_connect(suite_daemon.address);
        assert_has(wire_call(clients[i], "ping", "{}"), "pong");
    }

    json_object *frame = json_tokener_parse(shell("arrayctl top --json --interval 10ms")->out);
    json_object *rows = json_object_object_get(frame, "clients");
    ck_assert_uint_eq(json_object_array_length(rows), CLIENTS + 1);
    ck_assert(rise_in(frame, json_object_object_get(frame, "stats"), "requests_per_second") == 3);
    ck_assert(rise_in(frame, json_object_array_get_idx(rows, CLIENTS), "requests_per_second") == 3);
    ck_assert(rise_in(frame, json_object_array_get_idx(rows, 0), "requests_per_second") == 0);
    json_object_put(frame);
    for (int i = 0; i < CLIENTS; i++)
        wire_close(clients[i]);
    stop_exposed();
}
END_TEST

START_TEST(on_a_terminal_it_redraws_within_the_window)
{
    enum { CLIENTS = 5 };
    start_exposed(NULL);
    wire *clients[CLIENTS];
    for (int i = 0; i < CLIENTS; i++)
        clients[i] = wire_connect(suite_daemon.address);
    int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    ck_assert(terminal >= 0 && !grantpt(terminal) && !unlockpt(terminal) &&
              !ioctl(terminal, TIOCSWINSZ, &(struct winsize){.ws_row = 10, .ws_col = 16}));
    ck_assert(
        !shell("TERM=xterm arrayctl top --interval 10ms -n 2 >%s", ptsname(terminal))->status);

    char screen[4096] = {0};
    size_t length = 0;
    for (ssize_t part; (part = read(terminal, screen + length, sizeof screen - 1 - length)) > 0;)
        length += part;
    ck_assert(count_of(screen, "\033[H") == 2 && count_of(screen, "\n") == 2 * 9);
    assert_has(screen, "\033[KMemory    0 B of\r\n");
    assert_has(screen, "\033[Kand 4 more\r\n\033[J");
    close(terminal);
    for (int i = 0; i < CLIENTS; i++)
        wire_close(clients[i]);
    stop_exposed();
}
END_TEST

TEST_SUITE(top)
{
    tcase_add_checked_fixture(tests, enter_exposed_folder, NULL);
    tcase_add_test(tests, a_connection_shows_its_peer_its_counts_and_its_memory);
    tcase_add_test(tests, only_an_admin_sees_the_connections_of_others);
    tcase_add_test(tests, without_a_terminal_it_prints_plain_frames);
    tcase_add_test(tests, rates_cover_the_interval_and_clients_come_in_pages);
    tcase_add_test(tests, on_a_terminal_it_redraws_within_the_window);
}
