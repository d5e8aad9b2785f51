/* Injects a fault into each back-end call of each operation, one after another. */
#include "e2e/example.h"
#include "e2e/stateful.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { REGION_BYTES = 4096 };

typedef struct {
    const char *op, *arguments;
    const char *outputs; /* to be tried inline, private and shared: keys, or "" for the only one */
} fault_case;

#define INT32(shape, data) "{'dtype': 'int32', 'shape': " shape ", 'data': " data "}"
#define IN_REGION "{'dtype': 'bool', 'shape': [2], 'region': %d, 'offset': 0}"

/* It is defined as p. Its steps fuse, give a length that only the device knows, and can fail. */
#define PROGRAM                                                                                    \
    "'outputs': ['kept', 'sum'], 'steps': ["                                                       \
    "['eval', {'expr': 'x > k', 'vars': {'x': 'x', 'k': 1}, 'out': 'big'}],"                       \
    "['filter', {'x': 'mixed', 'mask': 'big', 'out': 'kept'}],"                                    \
    "['take', {'x': '/x', 'index': 'kept', 'out': 'picked'}],"                                     \
    "['reduce', {'x': 'picked', 'op': 'sum', 'out': 'sum'}]]"

static const char *const inputs[][2] = {
    {"x", "[3.5, 1.5, 2.5, 0.5]"},
    {"/x", "[1, 2, 3, 4]"},
    {"/twice", "'/x'"},
    {"/alone", "[5, 6, 7, 8]"},
    {"m", INT32("[2, 2]", "[4, 3, 2, 1]")},
    {"mask", "[true, false, true, false]"},
    {"/mask", "[false, false, true, true]"},
    {"o", INT32("[3]", "[0, 1, 4]")},
    {"sorted", INT32("[4]", "[0, 0, 1, 1]")},
    {"mixed", INT32("[4]", "[1, 0, 1, 0]")},
    {"r0", "[9]"},
    {"/r0", "[9]"},
};

/* An operation that has no case here gets one from its example. In the arguments, %d is an attached
 * region. */
static const fault_case written[] = {
    {"ping", "'chain': false", NULL},
    {"put", "'x': [true, false], 'out': 'x'", NULL},
    {"put", "'x': " IN_REGION ", 'out': '/x'", NULL},
    {"put", "'x': 'x', 'out': '/new'", NULL},
    {"get", "'x': 'x'", NULL},
    {"get", "'x': '/x', 'as': 'list'", NULL},
    {"get", "'x': 'mask', 'region': %d, 'offset': 64", NULL},
    {"write", "'x': 'x', 'start': 1, 'value': [7.5]", NULL},
    {"write", "'x': '/x', 'start': 1, 'value': [7]", NULL},
    {"write", "'x': '/alone', 'start': 1, 'value': [7]", NULL},
    {"write", "'x': 'mask', 'start': 1, 'value': [true, false]", NULL},
    {"write", "'x': '/mask', 'start': 1, 'value': " IN_REGION, NULL},
    {"bind", "'names': {'/x': 'x', 'x': '/x', '/new': 'm'}", NULL},
    {"replace", "'name': '/x', 'names': {'/x': 'x'}", NULL},
    {"replace", "'name': '/alone', 'names': {}", NULL},
    {"open", "'name': '/x', 'prefix': 'r'", NULL},
    {"free", "'names': ['x', '/x']", NULL},
    {"free", "'names': ['x']", NULL},
    {"cancel", "'client': 2", NULL},
    {"attach", "'size': 4096", NULL},
    {"detach", "'region': %d", NULL},
    {"export", "'x': '/x'", NULL},
    {"export", "'x': " IN_REGION, NULL},
    {"define", "'name': 'p', " PROGRAM, NULL},
    {"undefine", "'name': 'p'", NULL},
    {"run", "'program': 'p'", "kept sum"},
    {"run",
     "'program': 'p', 'inputs': {'x': [2, 0, 0, 2]}, 'out': {'sum': '/x'}, 'fetch': ['kept']",
     NULL},
    {"run",
     "'inputs': {'keep': " IN_REGION "}, 'outputs': ['y'], 'steps': ["
     "['filter', {'x': [2, 1], 'mask': 'keep', 'out': 'y'}],"
     "['assign', {'x': 'y', 'at': [0], 'value': 7, 'out': 'y'}], ['sort', {'x': 'y', 'out': 'y'}]]",
     "y"},
    {"run",
     "'outputs': ['y'], 'steps': [['expand', {'offsets': 'o', 'out': {'parent': 'list'}}],"
     "['eval', {'expr': 'x * o[list]', 'vars': {'x': 'x', 'o': 'o', 'list': 'list'}, 'out': 'y'}],"
     "['combinations', {'offsets': 'o', 'k': 2, 'out': {'offsets': 'pairs', 'i1': 'j'}}],"
     "['take', {'x': 'y', 'index': 'j', 'out': 'y'}],"
     "['segment_reduce', {'x': 'y', 'offsets': 'pairs', 'op': 'max', 'out': 'y'}]]",
     "y"},
    {"full", "'shape': [3], 'dtype': 'int8', 'value': 2", ""},
    {"full", "'shape': [20000], 'dtype': 'int8'", ""},
    {"carry", "'index': 'mixed', 'length': 2", ""},
    {"take", "'x': 'x', 'index': 'mixed'", ""},
    {"take", "'x': 'm', 'index': [1, 5], 'axis': 1, 'mode': 'clip'", ""},
    {"index", "'x': 'm', 'at': ['mixed', {'step': -1}]", ""},
    {"assign", "'x': 'x', 'at': ['mixed'], 'value': 'x'", ""},
    {"assign", "'x': 'x', 'at': ['mixed'], 'value': [1.0, 2, 3, 4], 'out': 'x'", NULL},
    {"assign", "'x': '/mask', 'at': [[0]], 'value': [true], 'out': '/mask'", NULL},
    {"reduce", "'x': 'x', 'op': 'argmin'", ""},
    {"reduce", "'x': 'm', 'op': 'sum', 'axis': 0", ""},
    {"segment_reduce", "'x': 'x', 'offsets': 'o', 'op': 'sum'", ""},
    {"segment_reduce", "'x': 'x', 'parents': 'sorted', 'groups': 2, 'op': 'max'", ""},
    {"segment_reduce", "'x': 'x', 'parents': 'mixed', 'groups': 2, 'op': 'sum'", ""},
    {"eval", "'expr': 'a * 2 + b', 'vars': {'a': 'x', 'b': [1, 2, 3, 4]}", ""},
    {"concat", "'arrays': ['/x', [5], '/alone']", ""},
    {"scan", "'x': 'x'", ""},
    {"scan", "'x': 'x', 'offsets': 'o'", ""},
    {"sort", "'x': 'x'", ""},
    {"sort", "'x': 'x', 'offsets': 'o'", ""},
    {"argsort", "'x': 'm', 'axis': 0", ""},
    {"searchsorted", "'edges': 'sorted', 'x': 'mixed'", ""},
    {"histogram", "'x': 'x', 'bins': 2, 'lo': 0, 'hi': 4, 'mask': 'mask'", ""},
    {"histogram", "'x': 'x', 'edges': [0.0, 2, 4], 'weights': 'x'", ""},
    {"select", "'mask': 'mask', 'offsets': 'o'", "offsets index"},
    {"expand", "'offsets': 'o'", "offsets parent index"},
    {"expand", "'starts': [5, 0], 'stops': [7, 1]", "offsets parent index"},
    {"combinations", "'offsets': 'o', 'k': 2", "offsets i0 i1"},
    {"interleave", "'offsets': ['o', [0, 2, 2]]", "offsets index"},
};

static fault_case cases[AD_COUNT(written) + AD_OP_COUNT];
static size_t case_count;

static fault_case case_from_example(const ad_op_spec *op)
{
    static char outputs[AD_OP_COUNT][128];
    const example *e = example_of(op);
    char *end = outputs[op->id];
    for (int i = 0; op->output_count > 1 && i < e->output_count; i++)
        end += sprintf(end, "%s%s", i ? " " : "", e->outputs[i]);
    bool binds = op->output_count > 0 && e->output_count > 0;
    return (fault_case){op->name, strdup(example_text(op)), binds ? outputs[op->id] : NULL};
}

static void list_cases(void)
{
    memcpy(cases, written, sizeof written);
    case_count = AD_COUNT(written);
    for (const ad_op_spec *op = ad_ops; op < ad_ops + AD_OP_COUNT; op++) {
        size_t at = 0;
        while (at < AD_COUNT(written) && strcmp(written[at].op, op->name) != 0)
            at++;
        if (at == AD_COUNT(written))
            cases[case_count++] = case_from_example(op);
    }
}

/* A case, with a destination: NULL for the reply, or the prefix of names. */
typedef struct {
    const fault_case *of;
    const char *prefix;
} request;

static int region, struck;

/* It is client 2, which is there to be cancelled. */
static void start_with_a_bystander(void)
{
    static wire *bystander;
    state_start_faulty(NULL);
    if (bystander)
        wire_close(bystander);
    bystander = wire_connect(state.daemon.address);
    assert_has(wire_call(bystander, "hello", "{}"), "'client':2,");
}

static void send_attach(void)
{
    int file = sealed_memfd(REGION_BYTES, F_SEAL_SHRINK);
    ck_assert_int_eq(write(file, "\2\0", 2), 2);
    wire_queue(state.client, "attach", "{'size': %d}", REGION_BYTES);
    wire_flush_with_descriptor(state.client, file);
    close(file);
}

static void put_inputs(request asked)
{
    if (asked.of >= cases + AD_COUNT(written))
        example_put_arrays(ad_op_find(asked.of->op, strlen(asked.of->op)), state.client);
    send_attach();
    for (size_t i = 0; i < AD_COUNT(inputs); i++)
        wire_queue(state.client, "put", "{'x': %s, 'out': '%s'}", inputs[i][1], inputs[i][0]);
    wire_queue(state.client, "define", "{'name': 'p', " PROGRAM "}");
    wire_next(state.client);
    region = (int)wire_field(state.client, "region")->via.i64;
    for (size_t i = 0; i < AD_COUNT(inputs); i++)
        assert_has(wire_next(state.client), "'shape'");
    ck_assert_str_eq(wire_next(state.client), "nil");
}

static void print_out(FILE *text, request asked)
{
    const char *keys = asked.of->outputs;
    if (!keys[0]) {
        fprintf(text, ", 'out': '%s0'", asked.prefix);
        return;
    }
    fputs(", 'out': {", text);
    for (int i = 0, length; (length = (int)strcspn(keys, " ")); i++) {
        fprintf(text, "%s'%.*s': '%s%d'", i ? ", " : "", length, keys, asked.prefix, i);
        keys += length + (keys[length] == ' ');
    }
    fputc('}', text);
}

static const char *ask(request asked)
{
    if (strcmp(asked.of->op, "attach") == 0) {
        send_attach();
        return wire_next(state.client);
    }
    char arguments[1024] = "";
    FILE *text = fmemopen(arguments, sizeof arguments, "w");
    const char *given = asked.of->arguments, *gap = strstr(given, "%d");
    if (gap)
        fprintf(text, "%.*s%d", (int)(gap - given), given, region);
    fputs(gap ? gap + 2 : given, text);
    if (asked.prefix)
        print_out(text, asked);
    fclose(text);
    const char *reply = wire_call(state.client, asked.of->op, "{%s}", arguments);
    ck_assert_msg(strcmp(reply, WIRE_END) != 0, "the daemon died of %s %s", asked.of->op,
                  arguments);
    return reply;
}

static bool has_failed(void)
{
    return state.client->reply.data.via.array.ptr[2].type != MSGPACK_OBJECT_NIL;
}

/* The reply, unless that holds a count that only rises, and then all the arrays. */
static char *outcome(request asked, const char *reply)
{
    ck_assert_msg(!has_failed(), "%s %s: %s", asked.of->op, asked.of->arguments, reply);
    bool varies = strcmp(asked.of->op, "stats") == 0 || strcmp(asked.of->op, "clients") == 0 ||
                  strcmp(asked.of->op, "attach") == 0;
    char *kept = strdup(varies ? "" : reply), *arrays = state_arrays(), *text;
    ck_assert_int_ge(asprintf(&text, "%s\n%s", kept, arrays), 0);
    free(kept);
    free(arrays);
    return text;
}

static void free_all_and_find_no_leak(void)
{
    json_object *listing = json_tokener_parse(wire_call(state.client, "list", "{}"));
    size_t names = json_object_array_length(listing);
    for (size_t i = 0; i < names; i++) {
        json_object *name = json_object_object_get(json_object_array_get_idx(listing, i), "name");
        wire_queue(state.client, "free", "{'names': ['%s']}", json_object_get_string(name));
    }
    json_object_put(listing);
    for (int id = region; id <= region + 1; id++)
        wire_queue(state.client, "detach", "{'region': %d}", id);
    for (size_t i = 0; i < names + 2; i++)
        wire_next(state.client);
    assert_call("'memory_used':0,", "stats", "{}");
    ck_assert(wire_field(state.client, "arrays")->via.i64 == 0 &&
              wire_field(state.client, "pinned_used")->via.i64 == 0);
    ck_assert(state.faults->allocations == 0 && state.faults->pins == 0);
}

/* A request may get over a fault, as by its second attempt. False once there is no nth call. */
static bool survives(request asked, int kind, fault_mode mode, int nth, const char *expected)
{
    put_inputs(asked);
    char *before = state_arrays();
    faults_arm(kind, mode, nth);
    const char *reply = ask(asked);
    bool strikes = faults_disarm();
    if (has_failed()) {
        assert_has(reply, kind == FAULT_ALLOCATION ? "out_of_memory: " : "unavailable: ");
        assert_same_text(state_arrays(), before);
        reply = ask(asked);
    }
    assert_same_text(outcome(asked, reply), expected);
    free(before);
    free_all_and_find_no_leak();
    struck += strikes;
    return strikes;
}

static void strike_every_call(request asked)
{
    put_inputs(asked);
    char *expected = outcome(asked, ask(asked));
    free_all_and_find_no_leak();
    for (int kind = 1; kind & FAULT_DEVICE; kind *= 2) {
        for (int nth = 1; survives(asked, kind, FAIL_ONCE, nth, expected); nth++) {
            if (kind == FAULT_ALLOCATION)
                survives(asked, kind, FAIL_ONWARD, nth, expected);
        }
    }
    free(expected);
}

START_TEST(a_failed_call_changes_nothing_and_leaks_nothing)
{
    start_with_a_bystander();
    for (const fault_case *of = cases; of < cases + case_count; of++) {
        strike_every_call((request){of, NULL});
        if (of->outputs) {
            strike_every_call((request){of, "r"});
            strike_every_call((request){of, "/r"});
        }
    }
    state_stop();
    ck_assert_int_gt(struck, case_count);
    printf("faults: %d injected into %zu cases\n", struck, case_count);
    fflush(stdout);
}
END_TEST

/* False once there is no nth call. */
static bool reports_loss(request asked, int nth)
{
    start_with_a_bystander();
    put_inputs(asked);
    char *snapshot = state_fingerprint();
    faults_arm(FAULT_DEVICE, FAIL_ONWARD, nth);
    const char *reply = ask(asked);
    bool strikes = state.faults->countdown <= 0;
    if (strikes) {
        if (has_failed()) /* a reply that was final before the loss stands */
            assert_has(reply, "unavailable: ");
        assert_call("unavailable: ", "ping", "{}");
        kill(state.daemon.pid, SIGTERM);
        ck_assert_int_eq(state_await_exit(), 1);
        if (strcmp(asked.of->op, "save") != 0)
            assert_same_text(state_fingerprint(), snapshot);
    } else {
        state_kill();
    }
    free(snapshot);
    struck += strikes;
    return strikes;
}

START_TEST(a_loss_at_any_call_is_noticed)
{
    for (const fault_case *of = cases; of < cases + case_count; of++) {
        for (int nth = 1; reports_loss((request){of, of->outputs ? "/r" : NULL}, nth); nth++)
            continue;
    }
    ck_assert_int_gt(struck, case_count);
    printf("faults: %d losses of the device\n", struck);
    fflush(stdout);
}
END_TEST

TEST_SUITE(faults)
{
    tcase_add_checked_fixture(tests, state_prepare, NULL);
    tcase_add_checked_fixture(tests, list_cases, NULL);
    tcase_set_timeout(tests, 600); /* hundreds of starts, perhaps under a sanitizer */
    tcase_add_test(tests, a_failed_call_changes_nothing_and_leaks_nothing);
    tcase_add_test(tests, a_loss_at_any_call_is_noticed);
}
