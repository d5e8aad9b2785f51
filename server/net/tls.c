#include "net/tls.h"

#include "proto/openssl.h"

static ad_status refuse(const char *flag, const char *path, const char *expected, ad_error *err)
{
    return ad_fail(err, AD_INVALID, "cannot use %s '%s': %s; expected %s", flag, path,
                   ad_openssl_cause(), expected);
}

/* Without resumption, every client is checked against the files as they were last read. Reading
 * ahead stays off, and so does retrying, which lets a poll of the socket tell all there is. */
static void set_policy(SSL_CTX *context)
{
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
    /* Messages say where they end, so a bare end of file can pass nothing off as whole. */
    SSL_CTX_set_options(context,
                        SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_clear_mode(context, SSL_MODE_AUTO_RETRY);
    SSL_CTX_set_default_passwd_cb_userdata(context, ""); /* or it would prompt */
}

static ad_status read_files(SSL_CTX *context, const ad_tls *tls, ad_error *err)
{
    if (!SSL_CTX_use_certificate_chain_file(context, tls->certificate))
        return refuse("--tls-cert", tls->certificate, "a PEM certificate chain", err);
    if (!SSL_CTX_use_PrivateKey_file(context, tls->key, SSL_FILETYPE_PEM) ||
        !SSL_CTX_check_private_key(context))
        return refuse("--tls-key", tls->key, "the certificate's PEM key, with no passphrase", err);
    if (!tls->client_ca)
        return AD_OK;

    STACK_OF(X509_NAME) *names = SSL_CTX_load_verify_file(context, tls->client_ca)
                                     ? SSL_load_client_CA_file(tls->client_ca)
                                     : NULL;
    if (!names)
        return refuse("--tls-client-ca", tls->client_ca, "PEM certificates", err);
    SSL_CTX_set_client_CA_list(context, names);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    return AD_OK;
}

ad_status ad_tls_load(ad_tls *tls, ad_error *err)
{
    AD_TRY(ad_openssl_load(err));
    ERR_clear_error();
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (!context)
        return ad_fail(err, AD_UNAVAILABLE, "cannot set up TLS: %s", ad_openssl_cause());
    set_policy(context);
    ad_status status = read_files(context, tls, err);
    SSL_CTX_free(status == AD_OK ? tls->context : context);
    if (status == AD_OK)
        tls->context = context;
    return status;
}

void ad_tls_close(ad_tls *tls)
{
    SSL_CTX_free(tls->context);
    tls->context = NULL;
}
