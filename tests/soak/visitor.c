#include "soak/visitor.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PATIENCE_MS = 100 * 1000 }; /* only to end a hang */

int64_t below(visitor *self, int64_t bound)
{
    return rand_r(&self->seed) % bound;
}

double *new_items(int64_t count)
{
    double *items = calloc(count + 1, sizeof *items);
    if (!items)
        abort();
    return items;
}

static void report(visitor *self, const char *what, const char *fault)
{
    if (!self->failed)
        printf("client %d, on %s: %s: %s\n", self->number, arrayd_address(self->client), what,
               fault);
    self->failed = true;
    self->tallies[WRONG_ANSWERS]++;
}

/* Requests and their answers */

void ask(visitor *self, expectation expected, const char *format, ...)
{
    if (self->pending_count == MOST_PENDING)
        abort();
    self->pending[self->pending_count++] = expected;
    va_list args;
    va_start(args, format);
    if (arrayd_vsend(self->client, format, args))
        report(self, expected.what, arrayd_error(self->client));
    va_end(args);
}

static void check_items(visitor *self, const expectation *expected, const arrayd_value *reply)
{
    arrayd_array got;
    bool is_array = arrayd_as_array(reply, &got);
    if (expected->region)
        got.data = expected->region;
    if (!is_array || arrayd_array_length(&got) != expected->count ||
        (expected->count > 0 && !got.data)) {
        report(self, expected->what, "the answer is no array of the expected length");
        return;
    }
    double start = expected->any_start ? arrayd_array_float(&got, 0) : 0;
    for (int64_t i = 0; i < expected->count; i++) {
        if (arrayd_array_float(&got, i) != start + expected->items[i]) {
            char fault[100];
            snprintf(fault, sizeof fault, "item %" PRId64 " is %.17g; expected %.17g", i,
                     arrayd_array_float(&got, i), start + expected->items[i]);
            report(self, expected->what, fault);
            return;
        }
    }
    self->tallies[ITEMS] += expected->count;
    self->tallies[BOARD_READS] += expected->any_start;
}

static void check_next(visitor *self, const expectation *expected)
{
    const arrayd_value *reply;
    arrayd_status status = arrayd_receive(self->client, &reply);
    if (status != expected->status)
        report(self, expected->what, status ? arrayd_error(self->client) : "it was not refused");
    else if (expected->items)
        check_items(self, expected, reply);
    self->tallies[ANSWERS]++;
    self->tallies[REFUSALS] += status != ARRAYD_OK;
}

static void forget_pending(visitor *self)
{
    while (self->pending_count > 0)
        free(self->pending[--self->pending_count].items);
}

void collect(visitor *self, int pause_us)
{
    for (int i = 0; i < self->pending_count && !self->failed; i++) {
        if (pause_us > 0)
            usleep(pause_us);
        check_next(self, &self->pending[i]);
    }
    forget_pending(self);
}

/* What a connection does */

static void read_board(visitor *self, int board)
{
    int64_t length = board_length(board);
    double *items = new_items(length);
    for (int64_t i = 0; i < length; i++)
        items[i] = (double)i;
    ask(self, (expectation){"a board", .items = items, .count = length, .any_start = true},
        "get x=/board/%d", board);
}

static void use_board(visitor *self)
{
    int board = (int)below(self, BOARDS), manner = (int)below(self, 8);
    int64_t start = below(self, 1 << 30);
    if (manner < 4)
        tell(self, "arange start=%" PRId64 " stop=%" PRId64 " out=draft", start,
             start + board_length(board));
    if (manner == 0)
        tell(self, "put x=draft out=/board/%d", board);
    else if (manner == 1)
        tell(self, "bind names={/board/%d=draft}", board);
    else if (manner == 2)
        tell(self, "write x=/board/%d start=0 value=draft", board);
    else if (manner == 3)
        tell(self, "assign x=/board/%d at=[nil] value=draft out=/board/%d", board, board);
    else if (manner == 4)
        tell(self, "eval expr=v+1 vars={v=/board/%d} out=/board/%d", board, board);
    else
        read_board(self, board);
}

static void send_bad_request(visitor *self)
{
    static const struct {
        const char *operation, *arguments;
        arrayd_status status;
    } refusals[] = {
        {"frobnicate", "x=1", ARRAYD_UNKNOWN_OP},
        {"get", "x=nobody", ARRAYD_NOT_FOUND},
        {"get", "x=[1] region=99 offset=0", ARRAYD_NOT_FOUND},
        {"attach", "size=4096", ARRAYD_INVALID},
        {"take", "x=/board/1 index=[0,-1] out=/board/1", ARRAYD_OUT_OF_RANGE},
        {"assign", "x=/board/2 at=[[1,99999]] value=0 out=/board/2", ARRAYD_OUT_OF_RANGE},
        {"write", "x=/board/0 start=2 value=[0,0]", ARRAYD_INVALID},
        {"segment_reduce", "x=/board/3 offsets=[0,9,4] op=sum", ARRAYD_INVALID},
        {"eval", "expr=v+w vars={v=/board/0}", ARRAYD_INVALID},
        {"eval", "expr='v[v-v-1]' vars={v=/board/0} out=/board/0", ARRAYD_OUT_OF_RANGE},
        {"full", "shape=[1099511627776] dtype=int8 out=/board/3", ARRAYD_OUT_OF_MEMORY},
    };
    int64_t pick = below(self, AD_COUNT(refusals));
    arrayd_request *request = arrayd_request_new(refusals[pick].operation);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    arrayd_add(request, refusals[pick].arguments, NULL);
#pragma GCC diagnostic pop
    arrayd_send_request(self->client, request);
    arrayd_request_free(request);
    self->pending[self->pending_count++] =
        (expectation){refusals[pick].arguments, .status = refusals[pick].status};
    ask(self, (expectation){"a broken chain", .status = ARRAYD_SKIPPED},
        "put x=[0] out=/board/0 chain=true");
}

static void fill_pipeline(visitor *self, bool settles)
{
    for (int64_t left = 1 + below(self, below(self, 4) ? 3 : 24); left > 0; left--) {
        int64_t pick = below(self, 10);
        if (pick == 0)
            send_bad_request(self);
        else if (pick < 4)
            use_board(self);
        else
            pose_problem(self, settles);
    }
}

/* Asks for more than the socket and the daemon's queue of replies hold, and then dawdles. */
static void fall_behind(visitor *self)
{
    for (int i = 0; i < 12; i++)
        read_board(self, BOARDS - 1);
    arrayd_flush(self->client);
    usleep(below(self, 300) * 1000);
    self->tallies[SLOW_READS]++;
}

static void work(visitor *self)
{
    bool slow = below(self, 100) == 0;
    if (slow)
        fall_behind(self);
    fill_pipeline(self, true);
    if (below(self, 4) == 0) {
        tell(self, "eval expr=v+1 vars={v=/counter} out=/counter");
        self->tallies[INCREMENTS]++;
    }
    collect(self, slow ? 10 * 1000 : 0);
}

/* How a connection ends */

static void send_raw(const visitor *self, const void *bytes, size_t size)
{
    send(arrayd_descriptor(self->client), bytes, size, MSG_NOSIGNAL);
}

static void stop_in_a_message(visitor *self)
{
    /* The start of a put whose data has 1 MiB. */
    static const char start[8192] = "\x94\x00\x01\xa3put\x91\x81\xa1x\x81\244data\xc6\x00\x10";
    static const char record[sizeof start] = "\x17\x03\x03\x40"; /* of TLS, with 16 KiB */
    send_raw(self, self->encrypted ? record : start,
             1 + below(self, below(self, 2) ? 24 : sizeof start));
    self->tallies[CUT_IN_A_MESSAGE]++;
}

static void break_stream(visitor *self)
{
    static const char foreign[] = "GET / HTTP/1.1\r\n\r\n", vast[] = "\x94\x00\x01\xc6\x7f\0\0\0";
    bool too_large = below(self, 2);
    send_raw(self, too_large ? vast : foreign, too_large ? sizeof vast : sizeof foreign);

    char farewell[1024];
    size_t size = 0;
    ssize_t got = -1;
    struct pollfd socket = {arrayd_descriptor(self->client), .events = POLLIN};
    while (poll(&socket, 1, PATIENCE_MS) > 0 &&
           (got = recv(socket.fd, farewell + size, sizeof farewell - size, 0)) > 0)
        size += got;
    const char *code = too_large ? "limit: " : "invalid: ";
    if (got != 0 || !memmem(farewell, size, code, strlen(code)))
        report(self, "a broken stream", "it did not end with its failure");
    self->tallies[BROKEN_STREAMS]++;
}

static void leave(visitor *self)
{
    int64_t manner = below(self, 8);
    if (manner < 3) {
        if (manner == 0 && below(self, 4) == 0)
            fall_behind(self);
        fill_pipeline(self, false);
        arrayd_flush(self->client);
        self->tallies[CUT_WITH_REQUESTS_PENDING]++;
    } else if (manner < 5) {
        stop_in_a_message(self);
    } else if (manner == 5 && !self->encrypted) {
        break_stream(self);
    }
    struct linger reset = {.l_onoff = (int)below(self, 2)};
    setsockopt(arrayd_descriptor(self->client), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
}

static void arrive(visitor *self)
{
    bool tcp = below(self, 2);
    self->client = arrayd_new();
    arrayd_set_timeout(self->client, PATIENCE_MS);
    arrayd_set_spin(self->client, 0);
    self->encrypted = tcp && self->tls_ca;
    arrayd_set_token(self->client, self->token);
    if (self->encrypted)
        arrayd_set_tls_ca(self->client, self->tls_ca);
    if (arrayd_connect(self->client, self->addresses[tcp]))
        report(self, "connecting", arrayd_error(self->client));
    self->tallies[CONNECTIONS]++;
    self->tallies[OVER_TCP] += tcp;

    self->region = NULL;
    if (!tcp && below(self, 2)) {
        self->region = arrayd_shared_alloc(self->client, 2 * sizeof(double) * LONGEST);
        if (!arrayd_shared_find(self->client, self->region, 1, NULL, NULL))
            report(self, "attach", arrayd_error(self->client));
    }
    ask(self, (expectation){"an earlier connection's name", .status = ARRAYD_NOT_FOUND}, "get x=x");
}

void *visit(void *context)
{
    visitor *self = context;
    while (!*self->stop && !self->failed) {
        arrive(self);
        do
            work(self);
        while (below(self, 12) > 0 && !*self->stop && !self->failed);
        if (!self->failed)
            leave(self);
        forget_pending(self);
        arrayd_close(self->client);
    }
    return NULL;
}
