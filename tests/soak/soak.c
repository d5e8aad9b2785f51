/* Many clients at once, well and badly behaved. None may get a wrong answer, and the daemon must
 * end up holding what it started with. ARRAYD_SOAK_SECONDS says for how long. */
#include "soak/visitor.h"
#include "support/accounts.h"
#include "support/certificates.h"
#include "support/daemon.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    VISITORS = 64,
    DEFAULT_SECONDS = 4,
    SETTLING_POLLS = 3000, /* of 20 ms; only to end a hang */
    /* Each thread keeps its scratch, a buffer for replies and the top of its malloc arena. */
    RESIDENT_MARGIN_EACH = 8 << 20,
};

static const char *const tally_names[TALLY_COUNT] = {
    [CONNECTIONS] = "connections",
    [OVER_TCP] = "of them over TCP",
    [ANSWERS] = "answers checked",
    [ITEMS] = "items compared",
    [THROUGH_REGIONS] = "answers through regions",
    [BOARD_READS] = "reads of arrays that others were changing",
    [INCREMENTS] = "increments of one shared counter",
    [REFUSALS] = "bad requests refused",
    [SLOW_READS] = "slow readers",
    [CUT_WITH_REQUESTS_PENDING] = "connections cut with requests pending",
    [CUT_IN_A_MESSAGE] = "connections cut in a message",
    [BROKEN_STREAMS] = "connections ended for bad framing",
    [WRONG_ANSWERS] = "wrong answers",
};

/* What must return exactly comes first. */
typedef enum {
    MEMORY,
    CHARGED,
    PINNED,
    ARRAYS,
    PEERS,
    DESCRIPTORS,
    RESIDENT,
    THREADS,
    GAUGE_COUNT
} gauge;

static const char *const gauge_names[GAUGE_COUNT] = {
    "memory_used", "user_memory_used", "pinned_used",    "arrays",
    "connections", "descriptors",      "resident bytes", "threads"};

typedef struct {
    int64_t of[GAUGE_COUNT];
} holdings;

typedef enum { ON_CPU, ON_CUDA, GUARDED } variant;

static test_daemon server;
static arrayd_client *observer;
static visitor visitors[VISITORS];

static int soak_seconds(void)
{
    const char *text = getenv("ARRAYD_SOAK_SECONDS");
    return text ? (int)ad_max(strtol(text, NULL, 10), 1) : DEFAULT_SECONDS;
}

static holdings measure(void)
{
    const arrayd_value *stats;
    assert_ok(observer, arrayd_call(observer, &stats, "stats"));
    holdings now = {{[DESCRIPTORS] = process_descriptors(server.pid),
                     [RESIDENT] = process_figure(server.pid, "VmRSS"),
                     [THREADS] = process_figure(server.pid, "Threads")}};
    for (gauge g = MEMORY; g <= PEERS; g++)
        now.of[g] = arrayd_as_int(arrayd_field(stats, gauge_names[g]));
    return now;
}

/* Of the gauges up to `last`, the first that is not back, or NULL. */
static const char *first_astray(holdings now, holdings start, gauge last)
{
    int64_t margin = now.of[THREADS] * RESIDENT_MARGIN_EACH;
    for (gauge g = MEMORY; g <= last; g++) {
        if (g == RESIDENT ? now.of[g] > start.of[g] + margin : now.of[g] != start.of[g])
            return gauge_names[g];
    }
    return NULL;
}

static holdings settle(holdings start, gauge last)
{
    holdings now = measure();
    for (int i = 0; i < SETTLING_POLLS && first_astray(now, start, last); i++) {
        usleep(20 * 1000);
        now = measure();
    }
    return now;
}

static int64_t total(tally which)
{
    int64_t sum = 0;
    for (int i = 0; i < VISITORS; i++)
        sum += visitors[i].tallies[which];
    return sum;
}

static void run_visitors(int seconds)
{
    static _Atomic bool stop;
    pthread_t threads[VISITORS];
    stop = false;
    for (int i = 0; i < VISITORS; i++) {
        visitors[i].stop = &stop;
        ck_assert_int_eq(pthread_create(&threads[i], NULL, visit, &visitors[i]), 0);
    }
    sleep(seconds);
    stop = true;
    for (int i = 0; i < VISITORS; i++)
        pthread_join(threads[i], NULL);
}

static void run_round(int seconds)
{
    for (int board = 0; board < BOARDS; board++)
        arrayd_send(observer, "arange stop=%" PRId64 " out=/board/%d", board_length(board), board);
    arrayd_send(observer, "put x=[%" PRId64 "] out=/counter", total(INCREMENTS));
    assert_ok(observer, arrayd_wait(observer, NULL));

    run_visitors(seconds);
    ck_assert_msg(total(WRONG_ANSWERS) == 0, "there were wrong answers; they are above");
    const arrayd_value *reply;
    assert_ok(observer, arrayd_call(observer, &reply, "get x=/counter"));
    ck_assert_int_eq(arrayd_as_int(reply), total(INCREMENTS));

    /* What the last connections left queued may still bind a board. */
    for (int i = 0; i < SETTLING_POLLS && measure().of[PEERS] > 1; i++)
        usleep(20 * 1000);
    for (int board = 0; board < BOARDS; board++)
        arrayd_send(observer, "free names=[/board/%d]", board);
    assert_ok(observer, arrayd_call(observer, NULL, "free names=[/counter]"));
}

static void print_report(holdings cold, holdings warm, holdings end)
{
    printf("soak: %d clients for %d s on %s%s, after a warm-up\n", VISITORS, soak_seconds(),
           server.backend, visitors->token ? " with tokens and TLS" : "");
    for (tally t = 0; t < TALLY_COUNT; t++)
        printf("%14" PRId64 "  %s\n", total(t), tally_names[t]);
    printf("%14s %14s %14s\n", "at the start", "warmed up", "at the end");
    for (gauge g = 0; g < GAUGE_COUNT; g++) {
        printf("%14" PRId64 " %14" PRId64 " %14" PRId64 "  %s\n", cold.of[g], warm.of[g], end.of[g],
               gauge_names[g]);
    }
    printf("%44" PRId64 "  resident bytes at most\n", process_figure(server.pid, "VmHWM"));
    fflush(stdout);
}

static void start_server(variant kind)
{
    static const char *const guards[] = {"--tokens=tokens", "--tls-cert=server.pem",
                                         "--tls-key=server.key", "--hello-timeout=100s", NULL};
    static const char *const tokens[] = {"token-of-a", "token-of-b", "token-of-c", "token-of-d"};
    bool guarded = kind == GUARDED;
    if (guarded) {
        ck_assert_int_eq(chdir(temporary_folder().text), 0);
        make_certificate(".", "ca", NULL, NULL, 30);
        make_certificate(".", "server", "ca", "IP:127.0.0.1", 30);
        /* Only admins may change each other's arrays. */
        write_tokens("tokens", "a admin 4GiB, b admin 4GiB, c admin 4GiB, d admin unlimited");
    }
    daemon_start(&server, (daemon_options){kind == ON_CUDA ? "cuda" : "cpu", .tcp = true,
                                           .flags = guarded ? guards : NULL});
    for (int i = 0; i < VISITORS; i++) {
        visitors[i] = (visitor){i, test_seed() * VISITORS + i,
                                .addresses = {server.address, server.tcp_address},
                                .token = guarded ? tokens[i % AD_COUNT(tokens)] : NULL,
                                .tls_ca = guarded ? "ca.pem" : NULL};
    }
    observer = arrayd_new();
    arrayd_set_token(observer, visitors->token);
    assert_ok(observer, arrayd_connect(observer, server.address));
}

START_TEST(gives_no_wrong_answer_and_keeps_nothing)
{
    bool cuda = _i == ON_CUDA;
    start_server(_i);

    /* The CUDA driver and its compiler load code, and open files, when they are first used. */
    holdings cold = measure();
    run_round(1 + soak_seconds() / 20);
    holdings warm = settle(cold, cuda ? PEERS : DESCRIPTORS), start = cuda ? warm : cold;

    run_round(soak_seconds());
    gauge last = SANITIZED ? DESCRIPTORS : RESIDENT;
    holdings end = settle(start, last);
    print_report(cold, warm, end);
    const char *astray = first_astray(end, cold, PEERS);
    astray = astray ? astray : first_astray(end, start, last);
    ck_assert_msg(!astray, "%s did not return", astray);
    arrayd_close(observer);
    daemon_stop(&server);
}
END_TEST

static void add_soak(TCase *tests, variant kind)
{
    tcase_set_timeout(tests, soak_seconds() * 1.1 + 400);
    tcase_add_loop_test(tests, gives_no_wrong_answer_and_keeps_nothing, kind, (int)kind + 1);
}

TEST_SUITE(soak_cpu)
{
    add_soak(tests, ON_CPU);
}

TEST_SUITE(soak_guarded)
{
    add_soak(tests, GUARDED);
}

TEST_SUITE(soak_cuda)
{
    if (gpu_missing())
        skip_tests(1, "soak_cuda", gpu_missing());
    else
        add_soak(tests, ON_CUDA);
}
