/* Tokens, their file, and what each role may do. */
#include "e2e/shell.h"
#include "proto/ops.h"
#include "support/accounts.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define USERS "alice writer 1MiB, bob writer 1MiB, rita reader 1MiB, root admin unlimited"
#define HASH "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static test_daemon guarded;
static test_path tokens, recording;
static wire *opened[16];
static int opened_count;

static wire *unauthenticated(void)
{
    return opened[opened_count++] = wire_connect(guarded.address);
}

static wire *as(const char *user)
{
    return log_in(unauthenticated(), user);
}

static void start_guarded(void)
{
    test_path folder = temporary_folder();
    tokens = path_in(folder.text, "tokens");
    recording = path_in(folder.text, "recording");
    write_tokens(tokens.text, USERS);
    const char *flags[] = {"--tokens", tokens.text, "--record", recording.text, NULL};
    daemon_start(&guarded, (daemon_options){.flags = flags});
}

/* Whatever a test sent, no token is in the log or the recording. */
static void stop_guarded(void)
{
    while (opened_count > 0)
        wire_close(opened[--opened_count]);
    daemon_stop(&guarded);
    ck_assert_int_eq(
        shell("grep -a token-of %s %s/daemon.log", recording.text, guarded.folder)->status, 1);
}

/* At most once for each test and `words`. */
static void reload(const char *words)
{
    ck_assert_int_eq(kill(guarded.pid, SIGHUP), 0);
    daemon_await_log(&guarded, words);
}

/* Before hello */

START_TEST(every_request_is_denied_until_hello_succeeds)
{
    wire *client = unauthenticated();
    for (const ad_op_spec *op = ad_ops; op < ad_ops + AD_OP_COUNT; op++)
        wire_queue(client, op->name, "{}");
    wire_queue(client, "token-of-alice", "{'x': 'token-of-alice', 'chain': 1}");
    for (int i = 0; i <= AD_OP_COUNT; i++)
        assert_has(wire_next(client), "denied: this daemon needs a token");
    assert_has(wire_call(client, "hello", "{'token': 'token-of-rita'}"),
               "'user':'rita','role':'reader'");
    ck_assert_str_eq(wire_call(client, "ping", "{}"), "'pong'");
}
END_TEST

START_TEST(three_bad_hellos_end_the_connection_and_none_is_echoed)
{
    wire *client = unauthenticated();
    wire_queue(client, "hello", "{'token': 'token-of-alic'}");
    wire_queue(client, "hello", "{'token-of-alice': 1}");
    wire_queue(client, "hello", "{'chain': 'token-of-alice'}");
    wire_queue(client, "hello", "{'token': 'token-of-alice'}");
    ck_assert_str_eq(wire_next(client), "denied: no user has that token");
    for (int i = 0; i < 2; i++) {
        ck_assert_str_eq(wire_next(client),
                         "invalid: hello takes a map with one argument, token, a string");
    }
    ck_assert_str_eq(wire_next(client), WIRE_END);
}
END_TEST

START_TEST(the_hash_is_no_token)
{
    const char *hash = shell("awk '/^alice/ {printf \"%%s\", $2}' %s", tokens.text)->out;
    wire *client = unauthenticated();
    assert_has(wire_call(client, "hello", "{'token': '%s'}", hash), "denied: ");
}
END_TEST

START_TEST(only_a_few_kibibytes_may_come_before_hello)
{
    wire *client = unauthenticated();
    for (int i = 0; i < 1000; i++)
        wire_queue(client, "ping", "{}");
    int answered = 0;
    while (!strstr(wire_next(client), "within the first 4096 bytes"))
        ck_assert_int_lt(++answered, 4096 / 10);
    ck_assert_str_eq(wire_next(client), WIRE_END);
}
END_TEST

START_TEST(no_large_message_can_be_announced_before_hello)
{
    static const char start[] = "\x94\x00\x07\xa3put\x91\xc6\x03\x00\x00\x00";
    wire *client = unauthenticated();
    wire_queue_bytes(client, start, sizeof start - 1);
    assert_has(wire_next(client), "denied: this daemon needs a token");
    ck_assert_uint_eq(client->reply_id, 7);
    ck_assert_str_eq(wire_next(client), WIRE_END);
}
END_TEST

START_TEST(a_pipeline_need_not_wait_for_hello)
{
    wire *client = unauthenticated();
    wire_queue(client, "put", "{'x': [1], 'out': 'early'}");
    wire_queue(client, "hello", "{'token': 'token-of-alice'}");
    wire_queue(client, "list", "{}");
    wire_queue_upload(client, "x", 100000);
    wire_queue(client, "get", "{'x': 'x'}");
    assert_has(wire_next(client), "denied: ");
    assert_has(wire_next(client), "'user':'alice'");
    ck_assert_str_eq(wire_next(client), "[]");
    assert_done(wire_next(client));
    wire_next(client);
    wire_assert_uploaded(client, 100000);
}
END_TEST

START_TEST(a_second_hello_cannot_change_the_user)
{
    wire *rita = as("rita");
    const char *refusal = "denied: this connection is rita's, and takes no other token";
    ck_assert_str_eq(wire_call(rita, "hello", "{'token': 'token-of-root'}"), refusal);
    ck_assert_str_eq(wire_call(rita, "hello", "{'token': 'token-of-nobody'}"), refusal);
    assert_has(wire_call(rita, "hello", "{}"), "'user':'rita'");
    assert_has(make_bytes(log_in(rita, "rita"), "/x", 1), "denied: ");
    ck_assert_str_eq(wire_call(rita, "hello", "{'token': 'token-of-root'}"), refusal);
    ck_assert_str_eq(wire_next(rita), WIRE_END);
}
END_TEST

/* Roles */

/* Each changes /x, and all that bind two names bind `own` too. */
static const struct {
    const char *op, *arguments;
} changes[] = {
    {"put", "{'x': [5], 'out': '/x'}"},
    {"put", "{'x': 'own', 'out': '/x'}"},
    {"bind", "{'names': {'own': '/x', '/x': 'own'}}"},
    {"write", "{'x': '/x', 'start': 0, 'value': [5]}"},
    {"assign", "{'x': '/x', 'at': [0], 'value': 5, 'out': '/x'}"},
    {"reshape", "{'x': '/x', 'shape': [1, 2], 'out': '/x'}"},
    {"runs", "{'x': [5], 'out': {'offsets': 'own', 'values': '/x'}}"},
    {"eval", "{'expr': 'a = x + 1; b = x + 2; a, b', 'vars': {'x': '/x'}, "
             "'out': {'a': 'own', 'b': '/x'}}"},
    {"free", "{'names': ['own', '/x']}"},
};

static const char *try_change(wire *client, int i)
{
    assert_done(wire_call(client, "put", "{'x': [9], 'out': 'own'}"));
    return wire_call(client, changes[i].op, "%s", changes[i].arguments);
}

static bool is_unchanged(wire *client)
{
    return strcmp(wire_call(client, "get", "{'x': '/x', 'as': 'list'}"),
                  "{'dtype':'int64','shape':[2],'data':[1,2]}") == 0;
}

START_TEST(only_its_owner_or_an_admin_changes_a_shared_name)
{
    wire *alice = as("alice"), *bob = as("bob"), *rita = as("rita");
    wire *allowed[] = {as("alice"), as("root")};
    for (size_t i = 0; i < AD_COUNT(allowed); i++) {
        assert_done(wire_call(alice, "put", "{'x': [1, 2], 'out': '/x'}"));
        ck_assert_str_eq(try_change(bob, _i), "denied: '/x' belongs to alice, not to bob");
        ck_assert_str_eq(try_change(rita, _i),
                         "denied: rita is a reader, and may not bind or free a shared name");
        ck_assert(is_unchanged(bob) && is_unchanged(rita));
        ck_assert_str_eq(wire_items(bob, "own"), "[9]");
        try_change(allowed[i], _i);
        ck_assert(!is_unchanged(rita));
    }
}
END_TEST

START_TEST(a_reader_works_on_private_copies)
{
    wire *alice = as("alice"), *rita = as("rita");
    wire_call(alice, "put", "{'x': [1, 2], 'out': '/x'}");
    assert_has(make_bytes(rita, "/new", 1), "denied: ");
    assert_done(wire_call(rita, "put", "{'x': '/x', 'out': 'own'}"));
    assert_done(wire_call(rita, "write", "{'x': 'own', 'start': 0, 'value': [5]}"));
    assert_done(wire_call(rita, "assign", "{'x': '/x', 'at': [1], 'value': 6, 'out': 'other'}"));
    ck_assert_str_eq(wire_items(rita, "own"), "[5,2]");
    ck_assert(is_unchanged(rita));
}
END_TEST

START_TEST(a_name_belongs_to_whoever_bound_it_last)
{
    wire *alice = as("alice"), *root = as("root");
    make_bytes(alice, "/x", 100);
    assert_done(wire_call(root, "assign", "{'x': '/x', 'at': [0], 'value': 1, 'out': '/x'}"));
    assert_charged(alice, 0);
    assert_charged(root, 100);
    assert_has(make_bytes(alice, "/x", 1), "belongs to root");
    wire_call(root, "free", "{'names': ['/x']}");
    assert_done(make_bytes(as("bob"), "/x", 1));
}
END_TEST

START_TEST(regions_count_against_the_quota)
{
    wire *alice = as("alice");
    int memfd = sealed_memfd(768 << 10, F_SEAL_SHRINK);
    for (int i = 0; i < 2; i++) {
        wire_queue(alice, "attach", "{'size': %d}", 768 << 10);
        wire_flush_with_descriptor(alice, memfd);
        assert_has(wire_next(alice), i ? "[needed=786432 available=262144]" : "'region':1");
    }
    close(memfd);
    assert_has(make_bytes(alice, "x", 300000), "[needed=300000 available=262144]");
    assert_has(wire_call(alice, "stats", "{}"),
               "'user':'alice','role':'writer','user_memory_used':786432,"
               "'user_memory_limit':1048576,'user_pinned_used':786432,'user_arrays':0");
    wire_call(alice, "detach", "{'region': 1}");
    assert_charged(alice, 0);
    wire *root = as("root");
    assert_has(wire_call(root, "stats", "{}"), "'user_memory_limit':nil");
}
END_TEST

/* They share, cache and drop metadata of one array, which is replaced and written meanwhile. */
static int queue_contention(wire *client, bool publishes)
{
    if (publishes) {
        wire_queue(client, "full", "{'shape': [5000], 'dtype': 'int8', 'out': '/o'}");
        wire_queue(client, "assign", "{'x': '/o', 'at': [0], 'value': 0, 'out': '/o'}");
    }
    wire_queue(client, "put", "{'x': '/o', 'out': 'alias'}");
    wire_queue(client, "segment_reduce", "{'x': [1], 'offsets': '/o', 'op': 'sum', 'out': 'r'}");
    wire_queue(client, "segment_reduce",
               "{'x': '/o', 'parents': 'alias', 'groups': 99, 'op': 'sum', 'out': 'r'}");
    wire_queue(client, "full", "{'shape': [2000000], 'dtype': 'int8', 'out': 'too large'}");
    return publishes ? 6 : 4;
}

START_TEST(every_charge_is_refunded_after_contention)
{
    wire *clients[] = {as("alice"), as("alice"), as("bob"), as("bob"), as("rita")};
    enum { CLIENTS = AD_COUNT(clients), ROUNDS = 100 };
    int sent[CLIENTS] = {0};
    make_bytes(clients[0], "/o", 5000);
    for (int i = 0; i < CLIENTS; i++) {
        for (int round = 0; round < ROUNDS; round++)
            sent[i] += queue_contention(clients[i], i < 2);
        wire_flush(clients[i]);
    }
    reload("reloaded");
    for (int i = 0; i < CLIENTS; i++) {
        int done = 0;
        while (sent[i]-- > 0)
            done += strstr(wire_next(clients[i]), "'shape'") != NULL;
        ck_assert_int_eq(done, ROUNDS * (i < 2 ? 5L : 3L));
        wire_call(clients[i], "free", "{'names': ['alias', 'r']}");
    }
    wire_call(clients[0], "free", "{'names': ['/o']}");
    for (int i = 0; i < CLIENTS; i++) {
        assert_charged(clients[i], 0);
        ck_assert_int_eq(wire_stat(clients[i], "user_arrays"), 0);
    }
    ck_assert_int_eq(wire_stat(clients[0], "memory_used"), 0);
}
END_TEST

/* The file */

START_TEST(a_reload_takes_effect_on_open_connections)
{
    wire *alice = as("alice"), *bob = as("bob"), *rita = as("rita"), *root = as("root");
    make_bytes(bob, "/bobs", 100);
    write_tokens(tokens.text, "alice reader 10, bob writer 1MiB newbob, rita writer 1MiB");
    reload("reloaded 3 users");

    assert_has(make_bytes(alice, "/x", 1), "denied: alice is a reader");
    assert_has(make_bytes(alice, "x", 11), "[needed=11 available=10]");
    assert_done(make_bytes(rita, "/x", 1));
    wire *revoked[] = {bob, root};
    for (size_t i = 0; i < AD_COUNT(revoked); i++) {
        assert_has(wire_call(revoked[i], "get", "{'x': '/bobs'}"), "has been changed or removed");
        ck_assert_str_eq(wire_next(revoked[i]), WIRE_END);
    }
    wire *new_bob = unauthenticated();
    assert_has(wire_call(new_bob, "hello", "{'token': 'token-of-bob'}"), "denied: ");
    log_in(new_bob, "newbob");
    assert_charged(new_bob, 100);
    ck_assert_str_eq(wire_call(new_bob, "free", "{'names': ['/bobs']}"), "1");
}
END_TEST

START_TEST(a_bad_reload_keeps_the_users)
{
    wire *alice = as("alice");
    write_tokens(tokens.text, "bob reader 0, carol king 0");
    reload("the users stay as they were: ");
    daemon_await_log(&guarded, "/tokens, line 2: the role");
    assert_done(make_bytes(alice, "/a", 1));
    assert_done(make_bytes(as("bob"), "/b", 1));
}
END_TEST

static const struct {
    const char *line, *cause;
} bad_lines[] = {
    {"token-of-b", "it has 1 field; expected USER HASH ROLE QUOTA"},
    {"b " HASH " reader 0 token-of-b", "it has 5 fields"},
    {"b/c " HASH " reader 0", "the user's name is not 1 to 64"},
    {"b token-of-b reader 0", "the hash is not sha256:"},
    {"b sha256:0123 reader 0", "the hash is not sha256:"},
    {"b " HASH "00 reader 0", "the hash is not sha256:"},
    {"b " HASH " none 0", "the role is not reader, writer or admin"},
    {"b " HASH " reader -1", "the quota is not a size"},
    {"a " HASH " reader 0", "the user is already on line 3"},
    {"b " HASH " reader 0", "the hash is already on line 3"},
    {"b\\000", "it holds a NUL byte"},
    {"%2000s", "it is longer than 1024 bytes"},
};

START_TEST(a_bad_file_stops_start_up)
{
    const shell_result *got = shell("printf '# users\\n\\na " HASH " admin 1G # ok\\r\\n%s' > bad; "
                                    "%s --backend cpu --listen unix:bad.sock --tokens bad",
                                    bad_lines[_i].line, program_path("arrayd").text);
    ck_assert_int_eq(got->status, 1);
    assert_has(got->err, "bad, line 4: ");
    assert_has(got->err, bad_lines[_i].cause);
    ck_assert_ptr_null(strstr(got->err, "token-of"));
}
END_TEST

START_TEST(arrayctl_makes_a_token_and_its_entry)
{
    const shell_result *got =
        shell("arrayctl -q token carol --role writer --quota 2KiB >> %s", tokens.text);
    char token[128];
    ck_assert_int_eq(sscanf(got->err, "%127s", token), 1);
    ck_assert_int_eq(
        shell("grep $(printf %s | sha256sum | cut -c-64) %s", token, tokens.text)->status, 0);
    ck_assert_ptr_null(strstr(shell("arrayctl --json token carol")->out, token));
    reload("reloaded 5 users");
    wire *carol = unauthenticated();
    assert_has(wire_call(carol, "hello", "{'token': '%s'}", token), "'role':'writer'");
    ck_assert_int_eq(wire_stat(carol, "user_memory_limit"), 2048);

    expect_complaint("arrayctl token 'a b'", 2, "expected 1 to 64");
    expect_complaint("arrayctl token a --role none", 2, "reader, writer or admin");
    expect_complaint("arrayctl token a --quota much", 2, "expected a size");
}
END_TEST

START_TEST(without_tokens_there_are_no_users)
{
    wire *client = wire_connect(suite_daemon.address);
    for (int i = 0; i < 5; i++)
        ck_assert_ptr_null(strstr(wire_call(client, "hello", "{'token': 'any'}"), "user"));
    assert_done(make_bytes(client, "/x", 1));
    ck_assert_ptr_null(strstr(wire_call(client, "stats", "{}"), "user"));
    wire_close(client);
}
END_TEST

TEST_SUITE(users)
{
    use_cpu_daemon(tests);
    tcase_add_checked_fixture(tests, start_guarded, stop_guarded);
    tcase_add_test(tests, every_request_is_denied_until_hello_succeeds);
    tcase_add_test(tests, three_bad_hellos_end_the_connection_and_none_is_echoed);
    tcase_add_test(tests, the_hash_is_no_token);
    tcase_add_test(tests, only_a_few_kibibytes_may_come_before_hello);
    tcase_add_test(tests, no_large_message_can_be_announced_before_hello);
    tcase_add_test(tests, a_pipeline_need_not_wait_for_hello);
    tcase_add_test(tests, a_second_hello_cannot_change_the_user);
    tcase_add_loop_test(tests, only_its_owner_or_an_admin_changes_a_shared_name, 0,
                        AD_COUNT(changes));
    tcase_add_test(tests, a_reader_works_on_private_copies);
    tcase_add_test(tests, a_name_belongs_to_whoever_bound_it_last);
    tcase_add_test(tests, regions_count_against_the_quota);
    tcase_add_test(tests, every_charge_is_refunded_after_contention);
    tcase_add_test(tests, a_reload_takes_effect_on_open_connections);
    tcase_add_test(tests, a_bad_reload_keeps_the_users);
    tcase_add_loop_test(tests, a_bad_file_stops_start_up, 0, AD_COUNT(bad_lines));
    tcase_add_test(tests, arrayctl_makes_a_token_and_its_entry);
    tcase_add_test(tests, without_tokens_there_are_no_users);
}
