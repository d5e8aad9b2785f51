/* Finds the daemon and opens the socket. */
#include "client.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { UNIX_SEND_BUFFER = 4 << 20 };

static void set_option(int socket, int level, int name, int value)
{
    setsockopt(socket, level, name, &value, sizeof value);
}

static arrayd_status dial(arrayd_client *client, const struct sockaddr *peer, socklen_t size)
{
    client->socket = socket(peer->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (client->socket >= 0) {
        if (client->timeout_ms)
            ad_socket_apply_timeout(client);
        int result = connect(client->socket, peer, size);
        while (result != 0 && errno == EINTR)
            result = connect(client->socket, peer, size);
        if (result == 0 || errno == EISCONN)
            return ARRAYD_OK;
    }

    if (errno == EAGAIN || errno == EINPROGRESS || errno == EALREADY) {
        ad_failure_set(&client->error, ARRAYD_TIMEOUT, "cannot connect to %s within %d ms",
                       client->address.text, client->timeout_ms);
    } else {
        bool absent = errno == ENOENT || errno == ECONNREFUSED;
        ad_failure_set(&client->error, ARRAYD_DISCONNECTED, "cannot connect to %s: %s%s",
                       client->address.text, strerror(errno), absent ? "; is arrayd running?" : "");
    }
    return ad_socket_close(client);
}

/* Anyone can make the default socket's folder in /tmp, and would then be sent this user's data. */
static arrayd_status check_default_peer(arrayd_client *client, const ad_address *address)
{
    ad_address usual;
    ad_error ignored;
    if (ad_address_default(&usual, &ignored) || strcmp(usual.path, address->path) != 0)
        return ARRAYD_OK;

    struct ucred peer = {.uid = (uid_t)-1};
    socklen_t size = sizeof peer;
    getsockopt(client->socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    if (peer.uid == getuid() || peer.uid == 0)
        return ARRAYD_OK;
    return ad_failed(&client->error, ARRAYD_DENIED,
                     "user %u answers at %s; expected this user (%u) or root", (unsigned)peer.uid,
                     client->address.text, (unsigned)getuid());
}

static arrayd_status connect_unix(arrayd_client *client, const ad_address *address)
{
    struct sockaddr_un peer = {.sun_family = AF_UNIX};
    memcpy(peer.sun_path, address->path, sizeof peer.sun_path);
    AD_CHECK(dial(client, (struct sockaddr *)&peer, sizeof peer));
    set_option(client->socket, SOL_SOCKET, SO_SNDBUF, UNIX_SEND_BUFFER);
    return check_default_peer(client, address);
}

/* TCP's buffers are left alone: they tune themselves far past the cap on sizes that are set. */
static arrayd_status connect_tcp(arrayd_client *client, const ad_address *address)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *peers;
    int result = getaddrinfo(address->host, address->port, &hints, &peers);
    if (result != 0) {
        return ad_failed(&client->error, ARRAYD_DISCONNECTED, "cannot resolve %s: %s",
                         address->host, gai_strerror(result));
    }
    arrayd_status status = ARRAYD_DISCONNECTED;
    for (const struct addrinfo *peer = peers; peer && status; peer = peer->ai_next)
        status = dial(client, peer->ai_addr, peer->ai_addrlen);
    freeaddrinfo(peers);
    AD_CHECK(status);

    set_option(client->socket, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(client->socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    return ARRAYD_OK;
}

static arrayd_status open_socket(arrayd_client *client, const char *text)
{
    if (!text) {
        text = getenv("ARRAYD_CONNECT");
        text = text && text[0] ? text : NULL;
    }
    ad_address address;
    ad_error err;
    if (text ? ad_address_parse(text, &address, &err) : ad_address_default(&address, &err))
        return ad_failed(&client->error, ARRAYD_INVALID, "%s", err.text);

    client->address = ad_address_format(&address);
    client->is_tcp = address.is_tcp;
    return address.is_tcp ? connect_tcp(client, &address) : connect_unix(client, &address);
}

arrayd_status arrayd_connect(arrayd_client *client, const char *address)
{
    if (!client)
        return ARRAYD_OUT_OF_MEMORY;
    ad_socket_abandon(client);
    client->unsent.code = ARRAYD_OK;
    client->next_id = 1; /* the daemon answers with 0 when it cannot read an id */
    return open_socket(client, address) ? ad_socket_close(client) : ARRAYD_OK;
}
