#include "support/certificates.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <signal.h>

enum { DAY_SECONDS = 24 * 60 * 60 };

static FILE *open_file(const char *folder, const char *name, const char *suffix, const char *mode)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.%s", folder, name, suffix);
    FILE *file = fopen(path, mode);
    ck_assert_msg(file, "cannot open %s", path);
    return file;
}

static void extend(X509 *certificate, int kind, const char *value)
{
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, kind, value);
    ck_assert(extension && X509_add_ext(certificate, extension, -1));
    X509_EXTENSION_free(extension);
}

static void set_name(X509_NAME *field, const char *name)
{
    X509_NAME_add_entry_by_txt(field, "CN", MBSTRING_ASC, (const uint8_t *)name, -1, -1, 0);
}

static void sign(X509 *certificate, const char *folder, const char *issuer)
{
    FILE *file = open_file(folder, issuer, "key", "r");
    EVP_PKEY *key = PEM_read_PrivateKey(file, NULL, NULL, NULL);
    fclose(file);
    set_name(X509_get_issuer_name(certificate), issuer);
    ck_assert(X509_sign(certificate, key, EVP_sha256()));
    EVP_PKEY_free(key);
}

void make_certificate(const char *folder, const char *name, const char *issuer, const char *names,
                      int days)
{
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
    FILE *file = open_file(folder, name, "key", "w");
    ck_assert(PEM_write_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL));
    fclose(file);

    X509 *certificate = X509_new();
    X509_set_version(certificate, X509_VERSION_3);
    X509_gmtime_adj(X509_getm_notBefore(certificate), -7L * DAY_SECONDS);
    X509_gmtime_adj(X509_getm_notAfter(certificate), (long)days * DAY_SECONDS);
    X509_set_pubkey(certificate, key);
    set_name(X509_get_subject_name(certificate), name);
    extend(certificate, issuer ? NID_subject_alt_name : NID_basic_constraints,
           issuer ? names : "critical,CA:TRUE");
    sign(certificate, folder, issuer ? issuer : name);

    file = open_file(folder, name, "pem", "w");
    ck_assert(PEM_write_X509(file, certificate));
    fclose(file);
    X509_free(certificate);
    EVP_PKEY_free(key);
}

SSL *wire_tls(const wire *client)
{
    return client->context;
}

static void deliver(wire *client, const void *bytes, size_t length)
{
    SSL_write(wire_tls(client), bytes, (int)length); /* the next read shows a failure */
}

static ssize_t collect(wire *client, void *into, size_t size)
{
    return SSL_read(wire_tls(client), into, (int)size);
}

wire *wire_try_tls(const char *address, int version)
{
    signal(SIGPIPE, SIG_IGN);
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL_CTX_set_security_level(context, 0);
    SSL_CTX_set_min_proto_version(context, version);
    SSL_CTX_set_max_proto_version(context, version);
    wire *client = wire_connect(address);
    client->context = SSL_new(context);
    client->deliver = deliver;
    client->collect = collect;
    SSL_CTX_free(context);
    SSL_set_fd(wire_tls(client), client->socket);
    if (SSL_connect(wire_tls(client)) == 1)
        return client;
    wire_close_tls(client);
    return NULL;
}

wire *wire_connect_tls(const char *address)
{
    wire *client = wire_try_tls(address, TLS1_3_VERSION);
    if (!client)
        ck_abort_msg("the TLS handshake with %s failed", address);
    return client;
}

void wire_close_tls(wire *client)
{
    SSL_free(wire_tls(client));
    wire_close(client);
}
