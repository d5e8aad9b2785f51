#include "proto/openssl.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define LIBRARY "libssl.so." OPENSSL_MSTR(OPENSSL_SHLIB_VERSION)

ad_openssl_functions ad_openssl;

static char why_missing[256];

static void load(void)
{
    static const struct {
        const char *name;
        void *pointer;
    } functions[] = {
#define AD_ROW(name) {#name, &ad_openssl.name},
        AD_OPENSSL_FUNCTIONS(AD_ROW)};

    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL), *found = library;
    for (size_t i = 0; found && i < AD_COUNT(functions); i++) {
        found = dlsym(library, functions[i].name);
        memcpy(functions[i].pointer, &found, sizeof found);
    }
    if (!found)
        snprintf(why_missing, sizeof why_missing, "%s", dlerror());
}

ad_status ad_openssl_load(ad_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (why_missing[0])
        return ad_fail(err, AD_UNAVAILABLE, "cannot load OpenSSL: %s", why_missing);
    return AD_OK;
}

const char *ad_openssl_cause(void)
{
    unsigned long code = ad_openssl.ERR_peek_error();
    const char *reason = ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code))
                                                : ad_openssl.ERR_reason_error_string(code);
    return reason ? reason : "the connection was lost";
}
