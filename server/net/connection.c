#include "net/connection.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SOCKET_BUFFER = 4 << 20, /* the system may grant less */
    TURN_BYTES = 1 << 20,    /* the most that one connection moves before the next has its turn */
    DIRECT_BYTES = 256 << 10,
    MAX_RIGHTS = 253, /* the most descriptors that Linux sends at once */
    SWEEP_READS = 256,

    DRAIN_MS = 1000,          /* for the client to see the end before a close can reset it */
    STOPPING_DRAIN_MS = 100,  /* the same, over TCP, while the daemon stops */
    STOPPING_STALL_MS = 3000, /* for a client to take more of its replies, likewise */
};

struct ad_connection {
    ad_connections *all;
    ad_connection *next, **link;
    ad_session *session;
    int socket;
    bool is_tcp;
    uv_poll_t watcher;
    uv_timer_t deadline;
    int watched, open_handles;
    bool paused, at_eof, draining;

    /* Under all->lock. */
    ad_connection *next_calling;
    bool is_calling, resume_called, end_called;
    bool ended; /* the loop's copy of end_called */

    pthread_mutex_t output_lock; /* for what follows, and for writing to the socket */
    ad_queue outbox;
    bool throttled, broken;
};

static void update(ad_connection *connection);

/* Output, from any thread */

static void call_loop(ad_connection *connection, bool *reason)
{
    ad_connections *all = connection->all;
    pthread_mutex_lock(&all->lock);
    if (reason)
        *reason = true;
    if (!connection->is_calling) {
        connection->is_calling = true;
        connection->next_calling = all->calling;
        all->calling = connection;
    }
    uv_async_send(&all->doorbell); /* under the lock, or the loop might be gone by now */
    pthread_mutex_unlock(&all->lock);
}

/* Under the output lock. Returns how many bytes the socket took. */
static size_t write_some(ad_connection *connection, ad_buffer *buffer)
{
    size_t wanted = ad_min((int64_t)(buffer->length - buffer->consumed), TURN_BYTES);
    ssize_t sent = send(connection->socket, buffer->bytes + buffer->consumed, wanted, MSG_NOSIGNAL);
    if (sent < 0) {
        connection->broken |= errno != EAGAIN && errno != EINTR;
        return 0;
    }
    buffer->consumed += sent;
    return sent;
}

/* Under the output lock. A client that does not read has no more of its requests run. */
static void apply_back_pressure(ad_connection *connection)
{
    if (connection->throttled != ad_queue_is_full(&connection->outbox)) {
        connection->throttled = !connection->throttled;
        ad_session_throttle(connection->session, connection->throttled);
    }
}

/* Long replies are left to the loop, so that the worker can be downloading the next. */
static void send_replies(void *context, ad_buffer **replies)
{
    ad_connection *connection = context;
    ad_buffer *buffer = *replies;
    pthread_mutex_lock(&connection->output_lock);
    bool was_idle = !connection->outbox.first && !connection->broken;
    if (was_idle && buffer->length <= DIRECT_BYTES)
        write_some(connection, buffer);
    bool complete = buffer->consumed == buffer->length;
    if (complete || connection->broken) {
        buffer->consumed = 0;
    } else {
        ad_queue_push(&connection->outbox, buffer);
        *replies = NULL;
        apply_back_pressure(connection);
    }
    pthread_mutex_unlock(&connection->output_lock);
    if (was_idle && !complete)
        call_loop(connection, NULL);
}

static void resume_input(void *context)
{
    call_loop(context, &((ad_connection *)context)->resume_called);
}

static void session_ended(void *context)
{
    call_loop(context, &((ad_connection *)context)->end_called);
}

/* The rest runs on the loop. */

static void flush(ad_connection *connection)
{
    size_t sent = 0;
    pthread_mutex_lock(&connection->output_lock);
    for (ad_buffer *buffer; sent < TURN_BYTES && (buffer = connection->outbox.first);) {
        sent += write_some(connection, buffer);
        if (buffer->consumed < buffer->length)
            break;
        ad_buffer_recycle(ad_queue_pop(&connection->outbox));
    }
    apply_back_pressure(connection);
    pthread_mutex_unlock(&connection->output_lock);
    if (sent > 0)
        uv_timer_stop(&connection->deadline);
}

static void break_off(ad_connection *connection)
{
    pthread_mutex_lock(&connection->output_lock);
    connection->broken = true;
    pthread_mutex_unlock(&connection->output_lock);
}

/* A client tends to send again as soon as it is answered, so the time counts from then. */
static void keep_polling(uv_idle_t *poller)
{
    ad_connections *all = poller->data;
    uint64_t now = uv_hrtime();
    if (now - all->last_input_ns < AD_LONGEST_SPIN_NS && ad_engine_occupies_device(all->engine))
        all->last_work_ns = now;
    if (now - all->last_work_ns >= all->poll_ns)
        uv_idle_stop(poller);
}

static void take_descriptors(ad_connection *connection, struct msghdr *message)
{
    for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part)) {
        if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS)
            continue;
        for (size_t at = 0; CMSG_LEN(at) < part->cmsg_len; at += sizeof(int)) {
            int descriptor;
            memcpy(&descriptor, CMSG_DATA(part) + at, sizeof descriptor);
            ad_session_receive_descriptor(connection->session, descriptor);
        }
    }
}

static void end_input(ad_connection *connection)
{
    connection->at_eof = true;
    ad_session_finish(connection->session);
}

/* False if there was nothing to read. */
static bool read_some(ad_connection *connection)
{
    ad_connections *all = connection->all;
    size_t size = 0;
    uint8_t *space = ad_session_space(connection->session, &size);
    struct iovec into = space ? (struct iovec){space, ad_min((int64_t)size, TURN_BYTES)}
                              : (struct iovec){all->read_buffer, sizeof all->read_buffer};
    _Alignas(struct cmsghdr) char rights[CMSG_SPACE(MAX_RIGHTS * sizeof(int))];
    struct msghdr message = {
        .msg_iov = &into, .msg_iovlen = 1, .msg_control = rights, .msg_controllen = sizeof rights};
    ssize_t length = recvmsg(connection->socket, &message, MSG_CMSG_CLOEXEC);
    if (length <= 0) {
        if (length == 0 || (errno != EAGAIN && errno != EINTR))
            end_input(connection);
        return false;
    }

    take_descriptors(connection, &message);
    connection->paused = !ad_session_receive(connection->session, into.iov_base, length);
    if (all->poll_ns > 0) {
        all->last_input_ns = all->last_work_ns = uv_hrtime();
        uv_idle_start(&all->poller, keep_polling);
    }
    return true;
}

static void on_ready(uv_poll_t *watcher, int status, int events)
{
    ad_connection *connection = watcher->data;
    /* On an error libuv stops watching. Reading and writing tell what it means, and the requests
     * that came before it are still there to be read. */
    if (status < 0) {
        events = connection->watched;
        connection->watched = 0;
    }
    if (events & UV_WRITABLE)
        flush(connection);
    if (events & UV_READABLE)
        read_some(connection);
    /* Mostly nothing has changed, and a worker may be holding the output lock to reply. */
    if (connection->watched != UV_READABLE || connection->paused || connection->at_eof)
        update(connection);
}

static void on_deadline(uv_timer_t *deadline)
{
    break_off(deadline->data);
    update(deadline->data);
}

static void on_closed(uv_handle_t *handle)
{
    ad_connection *connection = handle->data;
    if (--connection->open_handles > 0)
        return;
    close(connection->socket);
    if (connection->session)
        ad_session_free(connection->session);
    free(connection);
}

/* The doorbell keeps the loop alive only while a session might ring it. */
static void close_connection(ad_connection *connection)
{
    *connection->link = connection->next;
    if (connection->next)
        connection->next->link = connection->link;
    if (!connection->all->first)
        uv_unref((uv_handle_t *)&connection->all->doorbell);
    uv_close((uv_handle_t *)&connection->watcher, on_closed);
    uv_close((uv_handle_t *)&connection->deadline, on_closed);
}

/* Closing a socket with unread input resets it, and the client may then lose its last replies. */
static void start_draining(ad_connection *connection)
{
    connection->draining = true;
    shutdown(connection->socket, SHUT_WR);
    int stopping_ms = connection->is_tcp ? STOPPING_DRAIN_MS : 0;
    uv_timer_start(&connection->deadline, on_deadline,
                   connection->all->stopping ? stopping_ms : DRAIN_MS, 0);
}

static void watch(ad_connection *connection, int events)
{
    if (events != connection->watched)
        uv_poll_start(&connection->watcher, events, on_ready);
    connection->watched = events;
}

/* Brings what the loop watches into line with the connection's state. */
static void update(ad_connection *connection)
{
    pthread_mutex_lock(&connection->output_lock);
    bool broken = connection->broken;
    if (broken)
        ad_queue_clear(&connection->outbox);
    bool has_output = connection->outbox.first;
    pthread_mutex_unlock(&connection->output_lock);

    if (broken) {
        connection->at_eof = true;
        ad_session_abandon(connection->session);
    }
    if (connection->ended && !has_output) {
        if (connection->at_eof) {
            close_connection(connection);
            return;
        }
        if (!connection->draining)
            start_draining(connection);
    }
    if (has_output && connection->all->stopping &&
        !uv_is_active((uv_handle_t *)&connection->deadline))
        uv_timer_start(&connection->deadline, on_deadline, STOPPING_STALL_MS, 0);

    bool reads = !connection->at_eof && !connection->paused;
    watch(connection, (reads ? UV_READABLE : 0) | (has_output ? UV_WRITABLE : 0));
}

static ad_connection *next_calling(ad_connections *all)
{
    pthread_mutex_lock(&all->lock);
    ad_connection *connection = all->calling;
    if (connection) {
        all->calling = connection->next_calling;
        connection->is_calling = false;
        connection->ended = connection->end_called;
        connection->paused &= !connection->resume_called && !connection->ended;
        connection->resume_called = false;
    }
    pthread_mutex_unlock(&all->lock);
    return connection;
}

static void on_doorbell(uv_async_t *doorbell)
{
    for (ad_connection *connection; (connection = next_calling(doorbell->data));) {
        if (connection->ended)
            ad_session_finish(connection->session); /* it discards whatever else is read */
        update(connection);
    }
}

int ad_connections_init(ad_connections *all, ad_engine *engine, int64_t poll_ns)
{
    all->engine = engine;
    all->poll_ns = poll_ns;
    all->poller.data = all->doorbell.data = all;
    pthread_mutex_init(&all->lock, NULL);
    uv_idle_init(&all->loop, &all->poller);
    int status = uv_async_init(&all->loop, &all->doorbell, on_doorbell);
    if (status == 0)
        uv_unref((uv_handle_t *)&all->doorbell);
    return status;
}

/* TCP sizes its own buffers, and stops doing so if it is told a size. */
static void tune(int socket, bool is_tcp)
{
    int on = 1, size = SOCKET_BUFFER;
    if (is_tcp)
        setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    else
        setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &size, sizeof size);
}

void ad_connections_add(ad_connections *all, int socket, bool is_tcp)
{
    ad_connection *connection = malloc(sizeof *connection);
    if (connection) {
        *connection = (ad_connection){.all = all,
                                      .next = all->first,
                                      .link = &all->first,
                                      .socket = socket,
                                      .is_tcp = is_tcp,
                                      .open_handles = 2,
                                      .output_lock = PTHREAD_MUTEX_INITIALIZER};
    }
    if (!connection || uv_poll_init_socket(&all->loop, &connection->watcher, socket) != 0) {
        free(connection);
        close(socket);
        return;
    }
    uv_timer_init(&all->loop, &connection->deadline);
    connection->watcher.data = connection->deadline.data = connection;
    if (all->first)
        all->first->link = &connection->next;
    all->first = connection;
    uv_ref((uv_handle_t *)&all->doorbell);

    tune(socket, is_tcp);
    connection->session = ad_session_open(
        all->engine, (ad_peer){connection, send_replies, resume_input, session_ended});
    if (connection->session)
        update(connection);
    else
        close_connection(connection);
}

/* A request that the client has sent is under way, even if the loop has yet to read it. */
static void take_last_requests(ad_connection *connection)
{
    for (int i = 0; i < SWEEP_READS && !connection->at_eof && !connection->paused; i++) {
        if (!read_some(connection))
            break;
    }
    ad_session_finish(connection->session);
}

void ad_connections_stop(ad_connections *all)
{
    bool again = all->stopping;
    all->stopping = true;
    for (ad_connection *connection = all->first, *next; connection; connection = next) {
        next = connection->next;
        if (again)
            break_off(connection);
        else
            take_last_requests(connection);
        update(connection);
    }
}
