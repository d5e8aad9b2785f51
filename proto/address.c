#include "proto/address.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static ad_status parse_path(const char *path, ad_address *address, ad_error *err)
{
    size_t length = strlen(path);
    if (length == 0 || length >= sizeof address->path) {
        return ad_fail(err, AD_INVALID, "the socket path has %zu bytes; expected 1 to %zu", length,
                       sizeof address->path - 1);
    }
    memcpy(address->path, path, length);
    return AD_OK;
}

static ad_status parse_host_and_port(const char *text, ad_address *address, ad_error *err)
{
    const char *host = text + strlen("tcp:"), *colon = strrchr(host, ':');
    const char *port = colon ? colon + 1 : "";
    size_t digits = strspn(port, "0123456789");
    if (!colon || digits == 0 || port[digits] != '\0' || digits >= sizeof address->port ||
        strtol(port, NULL, 10) > UINT16_MAX) {
        return ad_fail(err, AD_INVALID, "'%s' does not end in a port from 0 to 65535", text);
    }

    size_t length = colon - host;
    if (length >= 2 && host[0] == '[' && host[length - 1] == ']') {
        host++;
        length -= 2;
    }
    if (length == 0 || length >= sizeof address->host)
        return ad_fail(err, AD_INVALID, "'%s' needs a host of 1 to 255 bytes", text);

    address->is_tcp = true;
    memcpy(address->host, host, length);
    memcpy(address->port, port, digits);
    return AD_OK;
}

ad_status ad_address_parse(const char *text, ad_address *address, ad_error *err)
{
    *address = (ad_address){0};
    if (strncmp(text, "unix:", 5) == 0)
        return parse_path(text + 5, address, err);
    address->is_tls = strncmp(text, "tls:", 4) == 0;
    if (address->is_tls || strncmp(text, "tcp:", 4) == 0)
        return parse_host_and_port(text, address, err);
    return ad_fail(err, AD_INVALID,
                   "'%s' is no address; expected unix:PATH or tcp:HOST:PORT, or tls:HOST:PORT",
                   text);
}

ad_status ad_address_default(ad_address *address, ad_error *err)
{
    const char *folder = getenv("XDG_RUNTIME_DIR");
    char path[512];
    if (folder && folder[0] == '/')
        snprintf(path, sizeof path, "%s/arrayd.sock", folder);
    else
        snprintf(path, sizeof path, "/tmp/arrayd-%u/arrayd.sock", (unsigned)getuid());
    *address = (ad_address){0};
    return parse_path(path, address, err);
}

ad_address_text ad_address_format(const ad_address *address)
{
    ad_address_text out;
    const char *scheme = address->is_tls ? "tls" : "tcp";
    if (!address->is_tcp)
        snprintf(out.text, sizeof out.text, "unix:%s", address->path);
    else if (strchr(address->host, ':'))
        snprintf(out.text, sizeof out.text, "%s:[%s]:%s", scheme, address->host, address->port);
    else
        snprintf(out.text, sizeof out.text, "%s:%s:%s", scheme, address->host, address->port);
    return out;
}

bool ad_is_loopback(const struct sockaddr *name)
{
    if (name->sa_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)name)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    return name->sa_family == AF_INET6 &&
           IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)name)->sin6_addr);
}
