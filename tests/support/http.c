#include "support/http.h"

#include "support/runner.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int http_connect(int port)
{
    struct sockaddr_in name = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert_int_eq(connect(client, (struct sockaddr *)&name, sizeof name), 0);
    return client;
}

void http_send(int socket, const char *text)
{
    ck_assert_int_eq(send(socket, text, strlen(text), MSG_NOSIGNAL), strlen(text));
}

const char *http_finish(int socket)
{
    static char *response;
    free(response);
    size_t size;
    FILE *out = open_memstream(&response, &size);
    char part[1 << 16];
    ssize_t length;
    while ((length = read(socket, part, sizeof part)) > 0)
        fwrite(part, 1, length, out);
    fclose(out);
    close(socket);
    ck_assert_msg(length == 0, "the connection was reset");
    return response;
}

const char *http_exchange(int port, const char *request)
{
    int client = http_connect(port);
    http_send(client, request);
    return http_finish(client);
}

const char *http_get(int port, const char *target)
{
    char request[256];
    snprintf(request, sizeof request, "GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n", target);
    return http_exchange(port, request);
}

const char *http_body(const char *response)
{
    static const char field[] = "\r\nContent-Length: ";
    const char *length = strstr(response, field), *gap = strstr(response, "\r\n\r\n");
    ck_assert_msg(length && gap, "this is no response: %.200s", response);
    ck_assert_uint_eq(strlen(gap + 4), strtoul(length + strlen(field), NULL, 10));
    return gap + 4;
}
