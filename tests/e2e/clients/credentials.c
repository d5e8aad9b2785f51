/* Tokens and TLS, as the library and arrayctl use them. */
#include "e2e/exposed.h"
#include "e2e/shell.h"

#include <signal.h>
#include <sys/wait.h>

static const char *address_of(const char *scheme_and_host)
{
    static char address[64];
    snprintf(address, sizeof address, "%s:%d", scheme_and_host, suite_daemon.tcp_port);
    return address;
}

static arrayd_client *trusting(const char *ca)
{
    arrayd_client *client = arrayd_new();
    arrayd_set_tls_ca(client, ca);
    return client;
}

static arrayd_client *connect_securely(void)
{
    arrayd_client *client = trusting("ca.pem");
    assert_ok(client, arrayd_connect(client, suite_daemon.tcp_address));
    return client;
}

static void expect_refusal(arrayd_client *client, const char *address, arrayd_status status,
                           const char *words)
{
    assert_status(client, arrayd_connect(client, address), status);
    assert_has(arrayd_error(client), words);
    ck_assert_int_eq(arrayd_descriptor(client), -1);
}

START_TEST(the_certificate_must_name_the_host_or_its_address)
{
    static const char *const names[] = {"DNS:localhost", "IP:127.0.0.1"};
    static const char *const hosts[] = {"tls:localhost", "tls:127.0.0.1"};
    make_certificate(".", "server", "ca", names[_i], 1);
    start_exposed(FLAGS(TLS_FLAGS));
    arrayd_client *client = trusting("ca.pem");
    expect_refusal(client, address_of(hosts[!_i]), ARRAYD_DENIED,
                   _i ? "hostname mismatch" : "IP address mismatch");
    assert_ok(client, arrayd_connect(client, address_of(hosts[_i])));
    arrayd_close(client);
    stop_exposed();
}
END_TEST

START_TEST(it_must_come_from_the_given_ca_or_else_the_systems)
{
    make_certificate(".", "other", NULL, NULL, 1);
    start_exposed(FLAGS(TLS_FLAGS));
    const char *address = address_of("tls:127.0.0.1");
    arrayd_client *client = arrayd_new();
    expect_refusal(client, address, ARRAYD_DENIED, "unable to get local issuer certificate");
    setenv("SSL_CERT_FILE", "ca.pem", 1);
    assert_ok(client, arrayd_connect(client, address));
    arrayd_set_tls_ca(client, "other.pem");
    expect_refusal(client, address, ARRAYD_DENIED, "cannot trust the certificate of tls:");
    arrayd_set_tls_ca(client, "absent");
    expect_refusal(client, address, ARRAYD_INVALID, "CA file 'absent': No such file");
    arrayd_close(client);
    stop_exposed();
}
END_TEST

START_TEST(it_must_not_have_expired)
{
    make_certificate(".", "server", "ca", "IP:127.0.0.1", -1);
    start_exposed(FLAGS(TLS_FLAGS));
    arrayd_client *client = trusting("ca.pem");
    expect_refusal(client, suite_daemon.tcp_address, ARRAYD_DENIED, "certificate has expired");
    arrayd_close(client);
    stop_exposed();
}
END_TEST

START_TEST(a_daemon_can_ask_for_client_certificates)
{
    make_certificate(".", "staff", NULL, NULL, 1);
    make_certificate(".", "alice", "staff", "DNS:alice", 1);
    start_exposed(FLAGS(TLS_FLAGS, "--tls-client-ca", "staff.pem"));
    const char *address = suite_daemon.tcp_address;
    arrayd_client *client = trusting("ca.pem");
    expect_refusal(client, address, ARRAYD_DISCONNECTED, "certificate required");
    arrayd_set_client_cert(client, "server.pem", "server.key");
    expect_refusal(client, address, ARRAYD_DISCONNECTED, "unknown ca");
    arrayd_set_client_cert(client, "alice.pem", "server.key");
    expect_refusal(client, address, ARRAYD_INVALID, "key values mismatch");
    arrayd_set_client_cert(client, "alice.pem", "alice.key");
    assert_ok(client, arrayd_connect(client, address));
    arrayd_close(client);

    expect_output("cd $FILES; cat alice.pem alice.key > both; export ARRAYD_CONNECT=$TCP;"
                  "arrayctl --tls-ca ca.pem --client-cert alice.pem --client-key alice.key ping;"
                  "ARRAYD_TLS_CA=ca.pem ARRAYD_CLIENT_CERT=both arrayctl ping",
                  "pong\npong\n");
    stop_exposed();
}
END_TEST

START_TEST(a_client_and_a_port_that_disagree_say_so)
{
    start_exposed(_i ? FLAGS(TLS_FLAGS) : FLAGS(NULL));
    if (_i)
        expect_complaint("arrayctl --connect $TCP ping", 1, "denied: this port needs TLS");
    else
        expect_complaint("arrayctl --connect tls:${TCP#tcp:} ping", 3, "does not use TLS");
    stop_exposed();
}
END_TEST

START_TEST(a_pipeline_that_is_large_both_ways_does_not_deadlock)
{
    enum { LENGTH = 700001, DEPTH = 60 };
    static uint8_t items[LENGTH];
    for (int i = 0; i < LENGTH; i++)
        items[i] = i % 253;
    arrayd_array array = arrayd_vector(ARRAYD_UINT8, items, LENGTH), got;
    start_exposed(FLAGS(TLS_FLAGS));
    arrayd_client *client = connect_securely();
    for (int i = 0; i < DEPTH; i++)
        assert_ok(client, arrayd_send(client, "reshape x=%p shape=[-1]", &array));
    for (int i = 0; i < DEPTH; i++) {
        const arrayd_value *reply;
        assert_ok(client, arrayd_receive(client, &reply));
        ck_assert(arrayd_as_array(reply, &got) && memcmp(got.data, items, LENGTH) == 0);
    }
    arrayd_close(client);
    stop_exposed();
}
END_TEST

START_TEST(timeouts_hold_in_a_call_and_in_the_handshake)
{
    start_exposed(FLAGS(TLS_FLAGS));
    arrayd_client *client = connect_securely();
    kill(suite_daemon.pid, SIGSTOP);
    waitpid(suite_daemon.pid, NULL, WUNTRACED);
    arrayd_set_timeout(client, 50);
    assert_status(client, arrayd_call(client, NULL, "ping"), ARRAYD_TIMEOUT);
    expect_refusal(client, suite_daemon.tcp_address, ARRAYD_TIMEOUT, "50 ms");
    kill(suite_daemon.pid, SIGCONT);
    arrayd_close(client);
    stop_exposed();
}
END_TEST

START_TEST(a_lost_daemon_raises_no_sigpipe)
{
    static const uint8_t items[8 << 20];
    signal(SIGPIPE, SIG_DFL);
    start_exposed(FLAGS(TLS_FLAGS));
    arrayd_client *client = connect_securely();
    kill(suite_daemon.pid, SIGKILL);
    waitpid(suite_daemon.pid, NULL, 0);
    assert_status(client, arrayd_put(client, "x", arrayd_vector(ARRAYD_UINT8, items, sizeof items)),
                  ARRAYD_DISCONNECTED);
    arrayd_close(client);
}
END_TEST

START_TEST(a_token_comes_from_an_option_a_file_or_the_environment)
{
    start_exposed(FLAGS(TOKEN_FLAGS));
    write_text("token", TEST_TOKEN "\r\n");
    expect_output("arrayctl --token " TEST_TOKEN " ping; arrayctl --token-file $FILES/token ping;"
                  "ARRAYD_TOKEN_FILE=$FILES/token arrayctl --connect $TCP ping;"
                  "ARRAYD_TOKEN=" TEST_TOKEN " ARRAYD_TOKEN_FILE=absent arrayctl ping;"
                  "ARRAYD_TOKEN=wrong arrayctl --token-file $FILES/token ping",
                  "pong\npong\npong\npong\npong\n");
    expect_complaint("arrayctl ping", 1, "denied: ");
    expect_complaint("arrayctl --token-file /dev/null ping", 2, "must hold one line");
    expect_complaint("arrayctl --token a --token-file b ping", 2, "not both");
    stop_exposed();
}
END_TEST

START_TEST(a_token_is_never_echoed)
{
    static const char *const options[] = {"--token hush-1", "--token-file hush-2", "--tokn=hush-3",
                                          "--token hush-4 --connect unix:absent"};
    start_exposed(FLAGS(TOKEN_FLAGS));
    for (size_t i = 0; i < AD_COUNT(options); i++) {
        const shell_result *got = shell("arrayctl --json %s ping", options[i]);
        ck_assert(got->status != 0 && got->err[0]);
        ck_assert(!strstr(got->out, "hush") && !strstr(got->err, "hush"));
    }
    stop_exposed();
}
END_TEST

/* The wildcard address is not loopback, though Linux takes a connection to it there. */
START_TEST(a_token_goes_beyond_loopback_in_the_clear_only_on_demand)
{
    start_exposed(FLAGS(TOKEN_FLAGS));
    const char *address = address_of("tcp:0.0.0.0");
    arrayd_client *client = arrayd_new();
    arrayd_set_token(client, TEST_TOKEN);
    expect_refusal(client, address, ARRAYD_INVALID, "in the clear");
    arrayd_allow_token_in_clear(client, true);
    assert_ok(client, arrayd_connect(client, address));
    arrayd_close(client);

    setenv("BEYOND", address, 1);
    setenv("ARRAYD_TOKEN", TEST_TOKEN, 1);
    expect_complaint("arrayctl --connect $BEYOND ping", 2, "in the clear");
    expect_output("arrayctl --connect $BEYOND --token-in-clear ping;"
                  "ARRAYD_TOKEN_IN_CLEAR=1 arrayctl --connect $BEYOND ping",
                  "pong\npong\n");
    stop_exposed();
}
END_TEST

START_TEST(transfers_load_tests_and_replays_work_with_both)
{
    start_exposed(FLAGS(TLS_FLAGS, TOKEN_FLAGS));
    const shell_result *got =
        shell("%s/arrayd --backend cpu --cache-dir none --listen unix:r.sock --record r.rec & "
              "until arrayctl --connect unix:r.sock full shape=[9] dtype=int8; do :; done;"
              "kill $!; wait;"
              "ctl=\"arrayctl --connect $TCP --tls-ca $FILES/ca.pem --token " TEST_TOKEN "\";"
              "$ctl random shape=[3000000] dtype=int32 seed=1 out=@a.npy;"
              "$ctl put a.npy /a; $ctl get /a b.npy; cmp a.npy b.npy;"
              "$ctl bench --replay r.rec;"
              "$ctl --json bench take -c 3 --pipeline 8 -n 600 --verify",
              program_path(".").text);
    ck_assert_msg(got->status == 0, "%s", got->err);
    ck_assert(!strstr(got->out, TEST_TOKEN));
    stop_exposed();
}
END_TEST

START_TEST(arrayctl_loads_openssl_only_for_tls)
{
    start_exposed(FLAGS(TLS_FLAGS, TOKEN_FLAGS));
    setenv("ARRAYD_TOKEN", TEST_TOKEN, 1);
    const shell_result *got = shell("LD_DEBUG=files arrayctl ping");
    ck_assert(got->status == 0 && !strstr(got->err, "libssl") && !strstr(got->err, "libcrypto"));
    got = shell("LD_DEBUG=files arrayctl --connect $TCP --tls-ca $FILES/ca.pem ping");
    ck_assert(got->status == 0 && strstr(got->err, "libssl"));
    stop_exposed();
}
END_TEST

TEST_SUITE(credentials)
{
    tcase_add_checked_fixture(tests, enter_exposed_folder, NULL);
    tcase_add_loop_test(tests, the_certificate_must_name_the_host_or_its_address, 0, 2);
    tcase_add_test(tests, it_must_come_from_the_given_ca_or_else_the_systems);
    tcase_add_test(tests, it_must_not_have_expired);
    tcase_add_test(tests, a_daemon_can_ask_for_client_certificates);
    tcase_add_loop_test(tests, a_client_and_a_port_that_disagree_say_so, 0, 2);
    tcase_add_test(tests, a_pipeline_that_is_large_both_ways_does_not_deadlock);
    tcase_add_test(tests, timeouts_hold_in_a_call_and_in_the_handshake);
    tcase_add_test(tests, a_lost_daemon_raises_no_sigpipe);
    tcase_add_test(tests, a_token_comes_from_an_option_a_file_or_the_environment);
    tcase_add_test(tests, a_token_is_never_echoed);
    tcase_add_test(tests, a_token_goes_beyond_loopback_in_the_clear_only_on_demand);
    tcase_add_test(tests, transfers_load_tests_and_replays_work_with_both);
    tcase_add_test(tests, arrayctl_loads_openssl_only_for_tls);
}
