/* The daemon's side of TLS, and where it agrees to listen. */
#include "e2e/exposed.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static const int versions[] = {TLS1_2_VERSION, TLS1_3_VERSION};

static void expect_no_start(int status, const char *message, const char *const *flags)
{
    test_path program = program_path("arrayd");
    const char *words[24] = {program.text, "--backend=cpu", "--cache-dir=none", "--listen=unix:s"};
    for (int i = 0; flags[i]; i++)
        words[4 + i] = flags[i];
    char *output = process_output(words, status);
    assert_has(output, message);
    free(output);
}

static void assert_ends_cleanly(wire *c)
{
    ck_assert_str_eq(wire_next(c), WIRE_END);
    ck_assert(SSL_get_shutdown(wire_tls(c)) & SSL_RECEIVED_SHUTDOWN);
    wire_close_tls(c);
}

START_TEST(payloads_of_every_size_survive_and_unix_stays_plain)
{
    static const size_t sizes[] = {1, 16300, 16384, 32700, 65536, 70000, 300000, (5 << 20) + 1};
    start_exposed(FLAGS(TLS_FLAGS));
    wire *c = wire_try_tls(suite_daemon.tcp_address, versions[_i]);
    ck_assert_ptr_nonnull(c);
    for (size_t i = 0; i < AD_COUNT(sizes); i++) {
        wire_queue_upload(c, "/x", sizes[i]);
        wire_queue(c, "get", "{'x': '/x'}");
        assert_has(wire_next(c), "'dtype':'uint8'");
        wire_next(c);
        wire_assert_uploaded(c, sizes[i]);
    }
    wire *local = wire_connect(suite_daemon.address);
    ck_assert_int_eq(wire_stat(local, "arrays"), 1);
    wire_close(local);
    wire_close_tls(c);
    stop_exposed();
}
END_TEST

START_TEST(older_versions_are_refused)
{
    start_exposed(FLAGS(TLS_FLAGS));
    ck_assert_ptr_null(wire_try_tls(suite_daemon.tcp_address, TLS1_1_VERSION));
    daemon_await_log(&suite_daemon, "a TLS handshake failed: unsupported protocol");
    stop_exposed();
}
END_TEST

START_TEST(a_bad_file_stops_the_start_with_the_cause)
{
    write_text("junk", "not PEM\n");
    expect_no_start(1, "--tls-cert 'absent': No such file", FLAGS("--tls-cert", "absent"));
    expect_no_start(1, "--tls-cert 'junk': no start line", FLAGS("--tls-cert", "junk"));
    expect_no_start(1, "--tls-key 'server.pem'", FLAGS("--tls-cert", "server.pem"));
    expect_no_start(1, "--tls-key 'ca.key': key values mismatch",
                    FLAGS("--tls-cert", "server.pem", "--tls-key", "ca.key"));
    expect_no_start(1, "--tls-client-ca 'junk'", FLAGS(TLS_FLAGS, "--tls-client-ca", "junk"));
    expect_no_start(2, "--tls-key needs --tls-cert", FLAGS("--tls-key", "server.key"));
    expect_no_start(2, "--tls-client-ca needs --tls-cert", FLAGS("--tls-client-ca", "ca.pem"));
    expect_no_start(2, "a tls: address needs --tls-cert", FLAGS("--listen", "tls:127.0.0.1:0"));
}
END_TEST

static void assert_issuer(const char *expected)
{
    char name[64];
    wire *c = wire_connect_tls(suite_daemon.tcp_address);
    X509_NAME_oneline(X509_get_issuer_name(SSL_get0_peer_certificate(wire_tls(c))), name,
                      sizeof name);
    ck_assert_str_eq(name, expected);
    wire_close_tls(c);
}

START_TEST(sighup_reloads_the_certificate_unless_it_is_bad)
{
    start_exposed(FLAGS(TLS_FLAGS));
    wire *earlier = wire_connect_tls(suite_daemon.tcp_address);
    assert_issuer("/CN=ca");
    make_certificate(".", "next", NULL, NULL, 1);
    make_certificate(".", "server", "next", "IP:127.0.0.1", 1);
    kill(suite_daemon.pid, SIGHUP);
    daemon_await_log(&suite_daemon, "reloaded the certificate");
    assert_issuer("/CN=next");

    write_text("server.key", "half written");
    kill(suite_daemon.pid, SIGHUP);
    daemon_await_log(&suite_daemon, "keeping the certificate as it was: cannot use --tls-key");
    assert_issuer("/CN=next");
    ck_assert_str_eq(wire_call(earlier, "ping", "{}"), "'pong'");
    wire_close_tls(earlier);
    stop_exposed();
}
END_TEST

static wire *begin_a_handshake(void)
{
    static const uint8_t start[] = {SSL3_RT_HANDSHAKE, 3, 1, 0, 200, 1};
    wire *c = wire_connect(suite_daemon.tcp_address);
    wire_queue_bytes(c, start, sizeof start);
    wire_flush(c);
    return c;
}

START_TEST(an_unfinished_handshake_holds_up_neither_others_nor_the_stop)
{
    start_exposed(FLAGS(TLS_FLAGS, "--hello-timeout", "3600s"));
    wire *stuck = begin_a_handshake(), *silent = wire_connect(suite_daemon.tcp_address);
    wire *c = wire_connect_tls(suite_daemon.tcp_address);
    ck_assert_str_eq(wire_call(c, "ping", "{}"), "'pong'");
    stop_exposed();
    assert_ends_cleanly(c);
    wire_close(stuck);
    wire_close(silent);
}
END_TEST

START_TEST(a_handshake_has_only_so_long)
{
    start_exposed(FLAGS(TLS_FLAGS, "--hello-timeout", "100ms"));
    wire *c = _i ? begin_a_handshake() : wire_connect(suite_daemon.tcp_address);
    ck_assert_str_eq(wire_next(c), WIRE_END);
    wire_close(c);
    stop_exposed();
}
END_TEST

START_TEST(a_plain_client_is_told_to_use_tls_and_nothing_runs)
{
    start_exposed(FLAGS(TLS_FLAGS));
    wire *c = wire_connect(suite_daemon.tcp_address), *local = wire_connect(suite_daemon.address);
    assert_has(wire_call(c, "put", "{'x': [1], 'out': '/x'}"), "denied: this port needs TLS");
    ck_assert_int_eq(c->reply_id, 1);
    ck_assert_str_eq(wire_next(c), WIRE_END);
    ck_assert_int_eq(wire_stat(local, "arrays"), 0);
    wire_close(c);
    wire_close(local);
    stop_exposed();
}
END_TEST

enum { LARGE_REPLIES = 100 };

static wire *ask_for_much(int version)
{
    wire *c = wire_try_tls(suite_daemon.tcp_address, version);
    ck_assert_ptr_nonnull(c);
    for (int i = 0; i < LARGE_REPLIES; i++)
        wire_queue(c, "full", "{'shape': [1048576], 'dtype': 'int8'}");
    return c;
}

static void take_much(wire *c, int count)
{
    for (int i = 0; i < count; i++)
        assert_has(wire_next(c), "<1048576 bytes>");
}

START_TEST(a_client_that_does_not_read_is_held_back)
{
    start_exposed(FLAGS(TLS_FLAGS));
    wire *c = ask_for_much(TLS1_3_VERSION), *local = wire_connect(suite_daemon.address);
    wire_queue(c, "put", "{'x': [1], 'out': '/last'}");
    take_much(c, 1);
    for (int i = 0; i < 500; i++)
        assert_has(wire_call(local, "describe", "{'x': '/last'}"), "not_found");
    take_much(c, LARGE_REPLIES - 1);
    assert_has(wire_next(c), "'shape':[1]");
    wire_close(local);
    wire_close_tls(c);
    stop_exposed();
}
END_TEST

START_TEST(requests_are_answered_after_either_kind_of_half_close)
{
    start_exposed(FLAGS(TLS_FLAGS));
    wire *c = ask_for_much(versions[_i % 2]);
    wire_flush(c);
    if (_i < 2)
        SSL_shutdown(wire_tls(c));
    else
        shutdown(c->socket, SHUT_WR);
    take_much(c, LARGE_REPLIES);
    assert_ends_cleanly(c);
    stop_exposed();
}
END_TEST

START_TEST(the_last_failure_outlasts_input_that_is_never_run)
{
    static const char not_rpc[1 << 20] = "GET / HTTP/1.1";
    start_exposed(FLAGS(TLS_FLAGS));
    wire *c = wire_connect_tls(suite_daemon.tcp_address);
    wire_queue(c, "ping", "{}");
    wire_queue_bytes(c, not_rpc, sizeof not_rpc);
    ck_assert_str_eq(wire_next(c), "'pong'");
    assert_has(wire_next(c), "invalid: ");
    assert_ends_cleanly(c);
    stop_exposed();
}
END_TEST

START_TEST(a_damaged_record_ends_only_its_connection)
{
    static const uint8_t record[40] = {SSL3_RT_APPLICATION_DATA, 3, 3, 0, 35};
    start_exposed(FLAGS(TLS_FLAGS));
    wire *c = wire_connect_tls(suite_daemon.tcp_address);
    wire *other = wire_connect_tls(suite_daemon.tcp_address);
    ck_assert_int_eq(write(c->socket, record, sizeof record), sizeof record);
    ck_assert_str_eq(wire_next(c), WIRE_END);
    SSL_key_update(wire_tls(other), SSL_KEY_UPDATE_REQUESTED);
    wire_await_stat(other, "connections", 1);
    wire_close_tls(c);
    wire_close_tls(other);
    stop_exposed();
}
END_TEST

START_TEST(sigterm_drains_the_replies)
{
    start_exposed(FLAGS(TLS_FLAGS));
    wire *c = ask_for_much(TLS1_3_VERSION);
    take_much(c, 1);
    kill(suite_daemon.pid, SIGTERM);
    take_much(c, LARGE_REPLIES - 1);
    assert_ends_cleanly(c);
    int status = -1;
    waitpid(suite_daemon.pid, &status, 0);
    ck_assert_int_eq(status, 0);
}
END_TEST

#define ANYWHERE "--listen", "tcp:0.0.0.0:0"

START_TEST(beyond_loopback_it_needs_both_tokens_and_tls)
{
    expect_no_start(1, "there are neither tokens nor TLS; that needs --tokens", FLAGS(ANYWHERE));
    expect_no_start(1, "there is no TLS", FLAGS(ANYWHERE, TOKEN_FLAGS));
    expect_no_start(1, "there are no tokens", FLAGS(ANYWHERE, TLS_FLAGS));
    setenv("ARRAYD_INSECURE", "0", 1);
    expect_no_start(1, "not a loopback address", FLAGS(ANYWHERE));
    setenv("ARRAYD_INSECURE", "no", 1);
    expect_no_start(2, "expected 0 or 1", FLAGS(ANYWHERE));
}
END_TEST

START_TEST(with_both_or_when_told_to_it_listens_anywhere)
{
    static const char line[] = "listening on tcp:0.0.0.0:";
    start_exposed(_i ? FLAGS(ANYWHERE, TOKEN_FLAGS, "--insecure")
                     : FLAGS(ANYWHERE, TOKEN_FLAGS, TLS_FLAGS));
    daemon_await_log(&suite_daemon, line);
    char *log = daemon_log(&suite_daemon), address[32];
    snprintf(address, sizeof address, "tcp:127.0.0.1:%ld",
             strtol(strstr(log, line) + strlen(line), NULL, 10));
    ck_assert_int_eq(strstr(log, "warning --insecure") != NULL, _i);
    free(log);
    wire *c = _i ? wire_connect(address) : wire_connect_tls(address);
    say_hello(c);
    wire_close_tls(c);
    stop_exposed();
}
END_TEST

TEST_SUITE(tls)
{
    tcase_add_checked_fixture(tests, enter_exposed_folder, NULL);
    tcase_add_loop_test(tests, payloads_of_every_size_survive_and_unix_stays_plain, 0, 2);
    tcase_add_test(tests, older_versions_are_refused);
    tcase_add_test(tests, a_bad_file_stops_the_start_with_the_cause);
    tcase_add_test(tests, sighup_reloads_the_certificate_unless_it_is_bad);
    tcase_add_test(tests, an_unfinished_handshake_holds_up_neither_others_nor_the_stop);
    tcase_add_loop_test(tests, a_handshake_has_only_so_long, 0, 2);
    tcase_add_test(tests, a_plain_client_is_told_to_use_tls_and_nothing_runs);
    tcase_add_test(tests, a_client_that_does_not_read_is_held_back);
    tcase_add_loop_test(tests, requests_are_answered_after_either_kind_of_half_close, 0, 4);
    tcase_add_test(tests, the_last_failure_outlasts_input_that_is_never_run);
    tcase_add_test(tests, a_damaged_record_ends_only_its_connection);
    tcase_add_test(tests, sigterm_drains_the_replies);
    tcase_add_test(tests, beyond_loopback_it_needs_both_tokens_and_tls);
    tcase_add_loop_test(tests, with_both_or_when_told_to_it_listens_anywhere, 0, 2);
}
