/* What the protocol promises about messages, names and order, over Unix and TCP sockets. */
#include "support/daemon.h"
#include "support/wire.h"

#include "proto/limits.h"

#include <sys/socket.h>

static wire *connect_over(int tcp)
{
    return wire_connect(tcp ? suite_daemon.tcp_address : suite_daemon.address);
}

#define queue_literally(client, bytes) wire_queue_bytes(client, bytes, sizeof(bytes) - 1)

START_TEST(describes_itself)
{
    wire *c = connect_over(_i);
    assert_has(wire_call(c, "hello", "{'token': 'unused'}"), "'protocol':1,'version':'" AD_VERSION);
    assert_has(c->shown, "'backend':'cpu'");
    ck_assert_int_eq(wire_field(c, "max_message")->via.i64, AD_MAX_MESSAGE);
    assert_has(wire_call(c, "ops", "{}"), "{'name':'segment_reduce','summary':");
    assert_has(c->shown, "'default':'left','choices':['left','right']");
    int64_t before = wire_stat(c, "requests");
    ck_assert_int_eq(wire_stat(c, "requests"), before + 1);
    wire_close(c);
}
END_TEST

START_TEST(accepts_what_stock_clients_send)
{
    wire *c = connect_over(_i);
    queue_literally(c, "\x93\x02\xc4\x04nope\x92\x01\x02"
                       "\x93\x02\xa3put\x91\x82\xc4\x01x\x91\x07\xa3out\xc4\x01n"
                       "\x94\x00\xce\xff\xff\xff\xff\xc4\x04ping\x90");
    ck_assert_str_eq(wire_next(c), "'pong'");
    ck_assert_uint_eq(c->reply_id, UINT32_MAX);
    ck_assert_str_eq(wire_items(c, "n"), "[7]");
    ck_assert_str_eq(wire_call(c, "ping", "[]"), "'pong'");
    ck_assert_str_eq(
        wire_call(c, "take",
                  "{'x': [1.5, 2], 'index': [1], 'axis': 0.0, 'mode': null, 'as': 'list'}"),
        "{'dtype':'float64','shape':[1],'data':[2]}");
    wire_close(c);
}
END_TEST

/* A method, its arguments, and a part of the reply. */
static const char *const exchanges[][3] = {
    {"get", "{'x': []}", "{'dtype':'int64','shape':[0],'data':<>}"},
    {"get", "{'x': [true, false]}", "{'dtype':'bool','shape':[2],'data':<0100>}"},
    {"get", "{'x': {'dtype': 'bool', 'shape': [2], 'data': 'A\\u0000'}}", "<0100>"},
    {"get", "{'x': {'dtype': 'int16', 'shape': [], 'data': [-2.0]}}", "'shape':[],'data':<feff>"},
    {"get", "{'x': [5, 6, 7], 'start': 1, 'as': 'list'}", "'shape':[2],'data':[6,7]"},
    {"get", "{'x': [5, 6, 7], 'start': 3}", "'shape':[0]"},
    {"full", "{'shape': [1], 'dtype': 'uint64', 'value': 18446744073709551615, 'as': 'list'}",
     "[18446744073709551615]"},
    {"full", "{'shape': [4611686018427387904, 4, 0], 'dtype': 'int8'}", "'data':<>"},
    {"index", "{'x': [1, 2, 3], 'at': [{'step': -9223372036854775808}], 'as': 'list'}", ":[3]}"},
    {"index", "{'x': [1, 2], 'at': [{'stop': 18446744073709551615}], 'as': 'list'}", ":[1,2]}"},
    {"flags", "{'x': [1], 'out': {'tails': 't', 'heads': null}}",
     "{'tails':{'dtype':'bool','shape':[1]}}"},

    {"frobnicate", "{}", "unknown_op: no operation is named 'frobnicate'"},
    {"\xff\n", "{}",
     "unknown_op: no operation is named '?"
     "?'"},
    {"ping", "[1]", "invalid: the params must be one map"},
    {"ping", "{'chain': 1}", "invalid: chain is 1; expected true or false"},
    {"reduce", "{'x': [1], 'op': 'sum', 'axes': 0}", "invalid: reduce has no argument 'axes'"},
    {"reduce", "{'op': 'sum'}", "invalid: reduce needs the argument x"},
    {"reduce", "{'x': [1], 'op': 'total'}", "invalid: op is 'total'; expected one of sum, prod,"},
    {"reduce", "{'x': [1], 'op': 'sum', 'axis': 0.5}", "invalid: axis is 0.5; expected an integer"},
    {"reduce", "{'x': [1], 'op': 'mean', 'initial': 1}", "invalid: initial is given"},
    {"get", "{'x': 'nothing'}", "not_found: no array is named 'nothing'"},
    {"get", "{'x': [[1]]}", "invalid: item 0 of x is a list of 1"},
    {"get", "{'x': [9223372036854775808]}", "expected a number that int64 holds"},
    {"get", "{'x': {'dtype': 'int32', 'shape': [3], 'data': '1234'}}",
     "has 4 bytes; int32 of shape [3] needs 12"},
    {"get", "{'x': {'dtype': 'int64', 'shape': [2305843009213693952], 'data': ''}}", "invalid: "},
    {"get", "{'x': {'dtype': 'int8', 'shape': [-1], 'data': ''}}", "invalid: shape is [-1]"},
    {"get", "{'x': [1, 2], 'start': 1, 'count': 9223372036854775807}", "invalid: "},
    {"put", "{'x': [1], 'out': 'a\\nb'}", "invalid: out is 'a?b'"},
    {"put", "{'x': [1], 'out': ''}", "invalid: out is ''"},
    {"full", "{'shape': [1], 'dtype': 'uint8', 'value': 256}", "invalid: value is 256"},
    {"full", "{'shape': [1], 'dtype': 'int8', 'value': -129}", "invalid: value is -129"},
    {"full", "{'shape': [1,1,1,1,1,1,1,1,1], 'dtype': 'int8'}", "invalid: shape is a list of 9"},
    {"full", "{'shape': [17592186044416], 'dtype': 'int8'}", "[needed=17592186044416 available="},
    {"full", "{'shape': [4294967296, 4294967296], 'dtype': 'int64', 'out': 'a'}",
     "out_of_memory: "},
    {"full", "{'shape': [67108865], 'dtype': 'int8'}", "limit: "},
    {"full", "{'shape': [67108860], 'dtype': 'int8'}", "limit: "},
    {"arange", "{'start': -9223372036854775808, 'stop': 9223372036854775807}", "out_of_memory: "},
    {"combinations", "{'offsets': [0, 1000000000], 'k': 8, 'out': {}}", "out_of_memory: "},
    {"combinations", "{'offsets': [0], 'k': 2, 'out': {'i2': 'a'}}",
     "invalid: out has the key 'i2'"},
    {"flags", "{'x': [1], 'out': 'a'}", "invalid: out is a name; expected a map"},
    {"flags", "{'x': [1], 'out': {'heads': 'a', 'tails': 'a'}}", "invalid: out gives two outputs"},
    {"take", "{'x': [1], 'index': [0, 7, -1]}",
     "out_of_range: index holds 7 at position 1, outside 0..0 [position=1 value=7]"},
    {"take", "{'x': {'dtype': 'int8', 'shape': [2, 0], 'data': ''}, 'index': [2]}",
     "out_of_range: "},
    {"index", "{'x': [1], 'at': [-2], 'mode': 'wrap'}", "[position=0 value=-2]"},
};

START_TEST(answers_edge_cases_and_stays_usable)
{
    wire *c = connect_over(_i);
    for (size_t i = 0; i < AD_COUNT(exchanges); i++) {
        assert_has(wire_call(c, exchanges[i][0], "%s", exchanges[i][1]), exchanges[i][2]);
        ck_assert_uint_eq(c->reply_id, c->last_sent);
    }
    assert_has(wire_call(c, "put", "{'x': [1], 'out': '%0255d'}", 0), "'shape'");
    assert_has(wire_call(c, "put", "{'x': [1], 'out': '%0256d'}", 0), "limit: ");
    wire_close(c);
}
END_TEST

START_TEST(a_failure_changes_nothing_and_stops_a_chain)
{
    wire *c = connect_over(_i);
    wire_call(c, "put", "{'x': [1, 2, 3], 'out': 'a'}");
    wire_queue(c, "assign", "{'x': 'a', 'at': [[0, 9]], 'value': 7, 'out': 'a'}");
    wire_queue(c, "write", "{'x': 'a', 'start': 0, 'value': [7], 'chain': true}");
    wire_queue(c, "put", "{'x': 'a', 'out': '/half', 'chain': true}");
    wire_queue(c, "write", "{'x': 'a', 'start': 2, 'value': [8, 9]}");
    wire_queue(c, "bind", "{'names': {'/half': 'a', 'a': 'nothing'}}");
    wire_queue(c, "free", "{'names': ['a', 7]}");
    wire_queue(c, "describe", "{'x': '/half'}");
    static const char *const codes[] = {"out_of_range: ", "skipped: ", "skipped: ",  "invalid: ",
                                        "not_found: ",    "invalid: ", "not_found: "};
    for (size_t i = 0; i < AD_COUNT(codes); i++)
        assert_has(wire_next(c), codes[i]);
    ck_assert_str_eq(wire_items(c, "a"), "[1,2,3]");
    ck_assert_str_eq(wire_call(c, "ping", "{'chain': true}"), "'pong'");
    wire_close(c);
}
END_TEST

START_TEST(arrays_are_values)
{
    wire *c = connect_over(_i);
    wire_call(c, "put", "{'x': [2, 0, 1], 'out': 'a'}");
    wire_call(c, "put", "{'x': 'a', 'out': 'b'}");
    wire_call(c, "reshape", "{'x': 'a', 'shape': [-1, 1], 'out': 'r'}");
    wire_call(c, "write", "{'x': 'a', 'start': 0, 'value': [9]}");
    wire_call(c, "assign", "{'x': 'b', 'at': [{'step': -1}], 'value': 'b', 'out': 'b'}");
    wire_call(c, "assign", "{'x': 'b', 'at': ['b'], 'value': [4, 5, 6], 'out': 'b'}");
    ck_assert_str_eq(wire_call(c, "bind", "{'names': {'a': 'b', 'b': 'a'}}"), "nil");
    ck_assert_str_eq(wire_items(c, "a"), "[5,4,6]");
    ck_assert_str_eq(wire_items(c, "b"), "[9,0,1]");
    ck_assert_str_eq(wire_items(c, "r"), "[2,0,1]");
    wire_close(c);
}
END_TEST

START_TEST(private_names_end_with_their_connection)
{
    wire *owner = connect_over(_i), *other = connect_over(_i);
    wire_await_stat(other, "connections", 2);
    wire_call(owner, "put", "{'x': [1, 2, 3], 'out': 'own'}");
    wire_call(owner, "put", "{'x': [4], 'out': '/kept'}");
    assert_has(wire_call(owner, "list", "{'after': '/kept'}"),
               "[{'dtype':'int64','shape':[3],'name':'own'}]");
    ck_assert_str_eq(wire_call(other, "list", "{}"),
                     "[{'dtype':'int64','shape':[1],'name':'/kept'}]");
    wire_close(owner);
    wire_await_stat(other, "memory_used", 8);
    ck_assert_str_eq(wire_call(other, "free", "{'names': ['/kept', '/kept', 'own']}"), "1");
    wire_close(other);
}
END_TEST

START_TEST(concurrent_updates_of_a_shared_name_are_all_kept)
{
    enum { WRITERS = 4, EACH = 300 };
    wire *writers[WRITERS];
    for (int w = 0; w < WRITERS; w++) {
        writers[w] = connect_over(_i);
        for (int i = 0; i < EACH; i++)
            wire_queue(writers[w], "eval", "{'expr': 'n + 1', 'vars': {'n': '/n'}, 'out': '/n'}");
    }
    wire *c = connect_over(_i);
    wire_call(c, "put", "{'x': [0], 'out': '/n'}");
    for (int w = 0; w < WRITERS; w++)
        wire_flush(writers[w]);
    for (int w = 0; w < WRITERS; w++) {
        while (writers[w]->reply_id < EACH)
            assert_has(wire_next(writers[w]), "'shape':[1]");
        wire_close(writers[w]);
    }
    ck_assert_str_eq(wire_items(c, "/n"), "[1200]");
    wire_call(c, "free", "{'names': ['/n']}");
    wire_close(c);
}
END_TEST

START_TEST(requests_are_answered_in_order_after_end_of_file)
{
    enum { REQUESTS = 500 };
    wire *c = connect_over(_i);
    for (int i = 1; i <= REQUESTS; i++)
        wire_queue(c, "get", "{'x': [%d], 'as': 'list'}", i);
    queue_literally(c, "\x94\x00\x01\xa4pi");
    wire_flush(c);
    shutdown(c->socket, SHUT_WR);
    for (int i = 1; i <= REQUESTS; i++) {
        wire_next(c);
        ck_assert_int_eq(c->reply_id, i);
        ck_assert_int_eq(wire_field(c, "data")->via.array.ptr[0].via.i64, i);
    }
    ck_assert_str_eq(wire_next(c), WIRE_END);
    wire_close(c);
}
END_TEST

START_TEST(large_payloads_arrive_intact)
{
    static const size_t lengths[] = {20000, 300001, 5 << 20, AD_MAX_MESSAGE - 100};
    wire *c = connect_over(_i);
    for (size_t i = 0; i < AD_COUNT(lengths); i++) {
        wire_queue_upload(c, "x", lengths[i]);
        wire_queue(c, "get", "{'x': 'x'}");
        assert_has(wire_next(c), "'dtype':'uint8'");
        wire_next(c);
        wire_assert_uploaded(c, lengths[i]);
    }
    wire_close(c);
}
END_TEST

#define BAD(bytes, id, code)                                                                       \
    {                                                                                              \
        bytes, sizeof(bytes) - 1, id, code                                                         \
    }

START_TEST(bad_bytes_end_the_connection_after_one_failure)
{
    static const struct {
        const char *bytes;
        size_t length;
        uint64_t id;
        const char *code;
    } cases[] = {
        BAD("GET / HTTP/1.1\r\n\r\n", 0, "invalid: "),
        BAD("\x94\x01\x09\xc0\xc0", 0, "invalid: "),
        BAD("\x94\x00\x09\x07\x90", 9, "invalid: "),
        BAD("\x94\x00\x09\xa4ping\x07", 9, "invalid: "),
        BAD("\x94\x00\x09\xa3put\xc1", 9, "invalid: "),
        BAD("\x94\x00\x09\xa3put\x91\xdf\xff\xff\xff\xff", 9, "limit: "),
        BAD("\x94\x00\x09\xa3put\x91\xc6\x04\x00\x00\x00", 9, "limit: "),
        BAD("\x94\x00\x09\xa0\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91", 9,
            "limit: "),
    };
    for (size_t i = 0; i < AD_COUNT(cases); i++) {
        wire *c = connect_over(_i);
        wire_queue(c, "get", "{'x': [1]}");
        wire_queue_bytes(c, cases[i].bytes, cases[i].length);
        wire_queue_upload(c, "/never", 1 << 20);
        assert_has(wire_next(c), "'shape':[1]");
        assert_has(wire_next(c), cases[i].code);
        ck_assert_uint_eq(c->reply_id, cases[i].id);
        ck_assert_str_eq(wire_next(c), WIRE_END);
        wire_close(c);
    }
    wire *c = connect_over(_i);
    assert_has(wire_call(c, "describe", "{'x': '/never'}"), "not_found: ");
    wire_close(c);
}
END_TEST

/* Sends until the socket has stayed full for a while. Gives up at `most` bytes. */
static size_t send_until_blocked(wire *c, size_t most)
{
    struct timeval patience = {.tv_usec = 200000};
    setsockopt(c->socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    size_t total = 0;
    while (total < most) {
        size_t at = total % c->queued.size;
        ssize_t sent = send(c->socket, c->queued.data + at, c->queued.size - at, MSG_NOSIGNAL);
        if (sent <= 0)
            break;
        total += sent;
    }
    return total;
}

START_TEST(a_client_that_does_not_read_is_not_read_from)
{
    enum { FLOOD = 64 << 20 };
    wire *deaf = connect_over(_i), *other = connect_over(_i);
    int64_t before = wire_stat(other, "requests");
    wire_call(deaf, "full", "{'shape': [1048576], 'dtype': 'int8', 'out': 'x'}");
    for (int i = 0; i < 1000; i++)
        wire_queue(deaf, "get", "{'x': 'x'}");
    ck_assert_uint_lt(send_until_blocked(deaf, FLOOD), FLOOD);
    ck_assert_int_lt(wire_stat(other, "requests") - before, 64);

    msgpack_sbuffer_clear(&deaf->queued);
    for (int i = 0; i < 100; i++)
        assert_has(wire_next(deaf), "<1048576 bytes>");
    wire_close(deaf);
    wire_await_stat(other, "memory_used", 0);
    wire_close(other);
}
END_TEST

TEST_SUITE(protocol)
{
    const TTest *each[] = {describes_itself,
                           accepts_what_stock_clients_send,
                           answers_edge_cases_and_stays_usable,
                           a_failure_changes_nothing_and_stops_a_chain,
                           arrays_are_values,
                           private_names_end_with_their_connection,
                           concurrent_updates_of_a_shared_name_are_all_kept,
                           requests_are_answered_in_order_after_end_of_file,
                           large_payloads_arrive_intact,
                           bad_bytes_end_the_connection_after_one_failure,
                           a_client_that_does_not_read_is_not_read_from};
    use_cpu_daemon(tests);
    for (size_t i = 0; i < AD_COUNT(each); i++)
        tcase_add_loop_test(tests, each[i], 0, 2);
}
