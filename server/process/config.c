#include "process/config.h"

#include "kernels/host.h"
#include "proto/support/quantity.h"

#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct setting setting;

/* `source` is the flag or variable that the text came from. */
typedef ad_status parser(const setting *, const char *source, const char *text, void *field,
                         ad_error *);

struct setting {
    const char *flag;
    const char *value; /* what help calls it; NULL for a flag that takes none */
    parser *parse;
    size_t offset;
    int64_t least, most;
    const char *help, *fallback;
};

static ad_status refuse(const char *source, const char *text, const char *expected, ad_error *err)
{
    return ad_fail(err, AD_INVALID, "%s is '%s'; expected %s", source, text, expected);
}

static bool read_quantity(const setting *self, const char *text, const ad_unit *units,
                          int64_t *value)
{
    return ad_read_quantity(text, units, self->least, self->most, value);
}

static ad_status parse_count(const setting *self, const char *source, const char *text, void *field,
                             ad_error *err)
{
    static const ad_unit units[] = {{"", 1}, {0}};
    if (!strchr(text, '.') && read_quantity(self, text, units, field))
        return AD_OK;
    char expected[80];
    snprintf(expected, sizeof expected, "an integer from %" PRId64 " to %" PRId64, self->least,
             self->most);
    return refuse(source, text, expected, err);
}

static ad_status parse_size(const setting *self, const char *source, const char *text, void *field,
                            ad_error *err)
{
    if (read_quantity(self, text, ad_size_units, field))
        return AD_OK;
    return refuse(source, text, "a size such as 512MiB or 8GiB", err);
}

static ad_status parse_time(const setting *self, const char *source, const char *text, void *field,
                            ad_error *err)
{
    static const ad_unit units[] = {{"", 1e3}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {0}};
    if (read_quantity(self, text, units, field))
        return AD_OK;
    return refuse(source, text, "0, or a time of up to 1s such as 200us or 5ms", err);
}

static ad_status parse_timeout(const setting *self, const char *source, const char *text,
                               void *field, ad_error *err)
{
    static const ad_unit units[] = {{"ms", 1}, {"s", 1e3}, {0}};
    if (read_quantity(self, text, units, field))
        return AD_OK;
    char expected[80];
    snprintf(expected, sizeof expected, "a time from %" PRId64 "ms to %" PRId64 "s, with its unit",
             self->least, self->most / 1000);
    return refuse(source, text, expected, err);
}

static ad_status parse_switch(const setting *self, const char *source, const char *text,
                              void *field, ad_error *err)
{
    (void)self;
    *(bool *)field = !text || strcmp(text, "1") == 0;
    return *(bool *)field || strcmp(text, "0") == 0 ? AD_OK : refuse(source, text, "0 or 1", err);
}

/* `field` is an enum, in the order of the words. */
static ad_status choose(const char *const *words, const char *expected, const char *source,
                        const char *text, unsigned *field, ad_error *err)
{
    for (*field = 0; words[*field]; ++*field) {
        if (strcmp(text, words[*field]) == 0)
            return AD_OK;
    }
    return refuse(source, text, expected, err);
}

static ad_status parse_backend(const setting *self, const char *source, const char *text,
                               void *field, ad_error *err)
{
    (void)self;
    static const char *const names[] = {"auto", "cuda", "cpu", NULL};
    return choose(names, "auto, cuda or cpu", source, text, field, err);
}

static ad_status parse_jit(const setting *self, const char *source, const char *text, void *field,
                           ad_error *err)
{
    (void)self;
    static const char *const names[] = {"background", "wait", "off", NULL};
    return choose(names, "background, wait or off", source, text, field, err);
}

static ad_status parse_log_level(const setting *self, const char *source, const char *text,
                                 void *field, ad_error *err)
{
    (void)self;
    return choose(ad_log_level_names, "debug, info, warning or error", source, text, field, err);
}

static ad_status parse_log_format(const setting *self, const char *source, const char *text,
                                  void *field, ad_error *err)
{
    (void)self;
    return choose(ad_log_format_names, "text or json", source, text, field, err);
}

static ad_status parse_threshold(const setting *self, const char *source, const char *text,
                                 void *field, ad_error *err)
{
    static const ad_unit units[] = {{"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {0}};
    *(int64_t *)field = 0;
    if (!strcmp(text, "none") || !strcmp(text, "0") || read_quantity(self, text, units, field))
        return AD_OK;
    return refuse(source, text, "none, or a time from 1us to 3600s, with its unit", err);
}

static ad_status parse_endpoint(const setting *self, const char *source, const char *text,
                                void *field, ad_error *err)
{
    (void)self;
    *(ad_address *)field = (ad_address){0};
    if (strcmp(text, "none") == 0)
        return AD_OK;
    char address[PATH_MAX];
    snprintf(address, sizeof address, "tcp:%s", text);
    const char *colon = strchr(text, ':');
    bool has_one_port = text[0] == '[' || colon == strrchr(text, ':');
    if (has_one_port && ad_address_parse(address, field, err) == AD_OK)
        return AD_OK;
    return refuse(source, text, "HOST:PORT, such as 127.0.0.1:7078, 0.0.0.0:7078 or [::]:7078",
                  err);
}

static ad_status parse_mode(const setting *self, const char *source, const char *text, void *field,
                            ad_error *err)
{
    long mode = strtol(text, NULL, 8);
    if (text[strspn(text, "01234567")] || mode < self->least || mode > self->most)
        return refuse(source, text, "an octal mode from 0600 to 0777, such as 0660", err);
    *(mode_t *)field = (mode_t)mode;
    return AD_OK;
}

static ad_status parse_path(const setting *self, const char *source, const char *text, void *field,
                            ad_error *err)
{
    (void)self;
    if (snprintf(field, PATH_MAX, "%s", strcmp(text, "none") == 0 ? "" : text) >= PATH_MAX)
        return ad_fail(err, AD_INVALID, "%s is longer than a path can be", source);
    return AD_OK;
}

/* A comma separates addresses only where another follows, so that a path may hold one. */
static size_t first_address_length(const char *text)
{
    const char *comma = strchr(text, ',');
    while (comma && strncmp(comma, ",unix:", 6) != 0 && strncmp(comma, ",tcp:", 5) != 0 &&
           strncmp(comma, ",tls:", 5) != 0)
        comma = strchr(comma + 1, ',');
    return comma ? (size_t)(comma - text) : strlen(text);
}

static ad_status parse_addresses(const setting *self, const char *source, const char *text,
                                 void *field, ad_error *err)
{
    ad_addresses *addresses = field;
    size_t length = first_address_length(text);
    if (addresses->count == AD_MAX_ADDRESSES)
        return ad_fail(err, AD_INVALID, "%s has more than %d addresses", source, AD_MAX_ADDRESSES);

    char one[PATH_MAX];
    ad_error cause;
    snprintf(one, sizeof one, "%.*s", (int)length, text);
    if (ad_address_parse(one, &addresses->each[addresses->count++], &cause) != AD_OK)
        return ad_fail(err, AD_INVALID, "%s: %s", source, cause.text);
    return text[length] ? parse_addresses(self, source, text + length + 1, field, err) : AD_OK;
}

#define FIELD(name) offsetof(ad_config, name)
#define HOUR_MS 3600000

static const setting settings[] = {
    {"listen", "ADDRESS", parse_addresses, FIELD(listen), 0, 0,
     "unix:PATH, or tcp:HOST:PORT. Repeat it, or separate several by commas.",
     "$XDG_RUNTIME_DIR/arrayd.sock, or else /tmp/arrayd-UID/arrayd.sock"},
    {"socket-mode", "MODE", parse_mode, FIELD(socket_mode), 0600, 0777,
     "Who may connect to the Unix sockets, in octal: 0660 lets in their group.", "0600"},
    {"tls-cert", "FILE", parse_path, FIELD(tls_cert), 0, 0,
     "A PEM certificate chain, with which all TCP uses TLS. SIGHUP reads it again.", "none"},
    {"tls-key", "FILE", parse_path, FIELD(tls_key), 0, 0, "Its PEM key, with no passphrase.",
     "the one in the certificate's file"},
    {"tls-client-ca", "FILE", parse_path, FIELD(tls_client_ca), 0, 0,
     "TLS clients must show a certificate from one of these CAs.", "none"},
    {"insecure", NULL, parse_switch, FIELD(insecure), 0, 0,
     "Listen beyond loopback even without tokens and TLS.", "off"},
    {"max-connections", "N", parse_count, FIELD(max_connections), 1, 1 << 20,
     "How many clients are served at once.", "4096"},
    {"buffer-limit", "SIZE", parse_size, FIELD(buffer_limit), 1 << 20, AD_LARGEST_SIZE,
     "Host memory for the requests and replies of all clients; past it, they wait.", "1GiB"},
    {"hello-timeout", "TIME", parse_timeout, FIELD(hello_timeout_ms), 100, HOUR_MS,
     "How long a new connection has for its TLS handshake and its token.", "5s"},
    {"stall-timeout", "TIME", parse_timeout, FIELD(stall_timeout_ms), 100, HOUR_MS,
     "How long a client may stall while others wait for the buffers that it holds.", "5s"},
    {"peer-timeout", "TIME", parse_timeout, FIELD(peer_timeout_ms), 1000, HOUR_MS,
     "How long a TCP peer may fail to answer before it counts as dead.", "60s"},
    {"backend", "auto|cuda|cpu", parse_backend, FIELD(backend), 0, 0,
     "Where arrays live and kernels run.", "auto, which is cuda if there is a usable GPU"},
    {"device", "N", parse_count, FIELD(device), 0, 1023, "Which GPU to use.", "0"},
    {"memory-limit", "SIZE", parse_size, FIELD(memory_limit), 1, AD_LARGEST_SIZE,
     "The most memory for arrays and scratch, such as 8GiB.",
     "90% of the GPU's free memory, or 75% of the host's"},
    {"workers", "N", parse_count, FIELD(workers), 1, 256, "How many connections run at once.",
     "a quarter of the cores, from 2 to 8"},
    {"threads", "N", parse_count, FIELD(threads), 1, 1024,
     "How many threads share a large array on the cpu back end.", "all the cores it may use"},
    {"poll", "TIME", parse_time, FIELD(poll_ns), 0, 1000000000,
     "How long threads poll after their last work before they sleep.",
     "200us with 8 cores or more, and otherwise 0"},
    {"jit", "background|wait|off", parse_jit, FIELD(jit), 0, 0,
     "Whether a new expression is interpreted while it compiles, waits, or is never compiled.",
     "background"},
    {"cache-dir", "DIR", parse_path, FIELD(cache_dir), 0, 0,
     "Where compiled expressions are kept, or none. Nobody else may be able to write to it.",
     "$XDG_CACHE_HOME/arrayd, or else ~/.cache/arrayd"},
    {"tokens", "FILE", parse_path, FIELD(tokens), 0, 0,
     "The users, a line from arrayctl token each. SIGHUP reads it again.",
     "none, so whoever can connect may do anything"},
    {"max-user-connections", "N", parse_count, FIELD(max_user_connections), 1, 1 << 20,
     "How many connections one user may have.", "1024"},
    {"max-names", "N", parse_count, FIELD(max_names), 1, 1 << 30,
     "How many names a user may have; without users, a connection, and the shared store.",
     "200000"},
    {"pinned-limit", "SIZE", parse_size, FIELD(pinned_limit), 0, AD_LARGEST_SIZE,
     "The most shared memory that clients may attach, in all.",
     "a quarter of the host's or cgroup's memory"},
    {"max-descriptors", "N", parse_count, FIELD(max_descriptors), 1, 1024,
     "How many descriptors may wait for an attach, on each connection.", "16"},
    {"state-dir", "DIR", parse_path, FIELD(state_dir), 0, 0,
     "Where shared arrays are saved, and restored from at start-up.", "none"},
    {"watch-stdin", NULL, parse_switch, FIELD(watch_stdin), 0, 0,
     "Stop when standard input ends, as a pipe does when the program that holds it dies.", "off"},
    {"record", "FILE", parse_path, FIELD(record), 0, 0,
     "A new file to record requests in, for arrayctl bench --replay.", "none"},
    {"record-limit", "SIZE", parse_size, FIELD(record_limit), 1024, AD_LARGEST_SIZE,
     "The size at which the recording stops.", "1GiB"},
    {"metrics", "HOST:PORT", parse_endpoint, FIELD(metrics), 0, 0,
     "Where to serve /metrics, /healthz and /readyz over HTTP, to anyone.", "none"},
    {"log-format", "text|json", parse_log_format, FIELD(log_format), 0, 0,
     "How each line of the log is written.", "text"},
    {"log-level", "LEVEL", parse_log_level, FIELD(log_level), 0, 0,
     "The least that is logged: debug, info, warning or error.", "info"},
    {"slow-request", "TIME", parse_threshold, FIELD(slow_request_ns), 1000,
     HOUR_MS *INT64_C(1000000), "Log the requests that take this long, such as 100ms.", "none"},
};

enum { SETTING_COUNT = AD_COUNT(settings), HELP = 'h', VERSION = 'V', FIRST_SETTING = 256 };

typedef struct {
    char text[64];
} setting_name;

static setting_name variable_of(const setting *self)
{
    setting_name name;
    snprintf(name.text, sizeof name.text, "ARRAYD_%s", self->flag);
    for (char *c = name.text; *c; c++)
        *c = (char)(*c == '-' ? '_' : toupper(*c));
    return name;
}

static void set_defaults(ad_config *config)
{
    int cores = ad_host_cores();
    *config = (ad_config){
        .socket_mode = 0600,
        .pinned_limit = (int64_t)(ad_host_memory() / 4),
        .max_user_connections = 1024,
        .max_names = 200000,
        .max_connections = 4096,
        .buffer_limit = 1 << 30,
        .hello_timeout_ms = 5000,
        .stall_timeout_ms = 5000,
        .peer_timeout_ms = 60000,
        .max_descriptors = 16,
        .record_limit = 1 << 30,
        .log_level = AD_LOG_INFO,
        .workers = ad_min(ad_max(cores / 4, 2), 8),
        .poll_ns = cores >= 8 ? 200000 : 0,
    };
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (cache && cache[0] == '/')
        snprintf(config->cache_dir, sizeof config->cache_dir, "%s/arrayd", cache);
    else if (home && home[0] == '/')
        snprintf(config->cache_dir, sizeof config->cache_dir, "%s/.cache/arrayd", home);
}

static ad_status apply(const setting *self, const char *source, const char *text, ad_config *config,
                       ad_error *err)
{
    return self->parse(self, source, text, (char *)config + self->offset, err);
}

static ad_status read_flags(int argc, char *const *argv, ad_config *config, bool *given,
                            ad_error *err)
{
    struct option options[SETTING_COUNT + 3] = {{"help", no_argument, NULL, HELP},
                                                {"version", no_argument, NULL, VERSION}};
    for (int i = 0; i < SETTING_COUNT; i++)
        options[2 + i] =
            (struct option){settings[i].flag, settings[i].value ? required_argument : no_argument,
                            NULL, FIRST_SETTING + i};

    optind = 0;
    for (int at = 1, code; (code = getopt_long(argc, argv, "+:hV", options, NULL)) != -1;
         at = optind) {
        if (code == '?')
            return ad_fail(err, AD_INVALID, "'%s' is not a flag", argv[at]);
        if (code == ':')
            return ad_fail(err, AD_INVALID, "%s needs a value", argv[at]);
        config->help |= code == HELP;
        config->version |= code == VERSION;
        if (code >= FIRST_SETTING) {
            const setting *chosen = &settings[code - FIRST_SETTING];
            setting_name flag;
            snprintf(flag.text, sizeof flag.text, "--%s", chosen->flag);
            given[code - FIRST_SETTING] = true;
            AD_TRY(apply(chosen, flag.text, optarg, config, err));
        }
    }
    return optind < argc ? ad_fail(err, AD_INVALID, "'%s' is not a flag", argv[optind]) : AD_OK;
}

/* A setting that asks for TLS must never be ignored in silence. */
static ad_status check_tls(const ad_config *config, ad_error *err)
{
    const char *asks = config->tls_key[0]         ? "--tls-key"
                       : config->tls_client_ca[0] ? "--tls-client-ca"
                                                  : NULL;
    for (int i = 0; i < config->listen.count && !asks; i++)
        asks = config->listen.each[i].is_tls ? "a tls: address" : NULL;
    return asks && !config->tls_cert[0] ? ad_fail(err, AD_INVALID, "%s needs --tls-cert", asks)
                                        : AD_OK;
}

ad_status ad_config_load(int argc, char *const *argv, ad_config *config, ad_error *err)
{
    bool given[SETTING_COUNT] = {0};
    set_defaults(config);
    AD_TRY(read_flags(argc, argv, config, given, err));
    for (int i = 0; i < SETTING_COUNT && !config->help && !config->version; i++) {
        setting_name variable = variable_of(&settings[i]);
        const char *text = getenv(variable.text);
        if (!given[i] && text && text[0])
            AD_TRY(apply(&settings[i], variable.text, text, config, err));
    }
    return config->help || config->version ? AD_OK : check_tls(config, err);
}

void ad_config_print_help(FILE *out)
{
    fprintf(out, "Usage: arrayd [FLAG]...\n"
                 "Keeps arrays on a GPU, and serves operations on them over a socket.\n"
                 "A flag overrides the environment variable beside it.\n\n");
    for (const setting *self = settings; self < settings + SETTING_COUNT; self++) {
        int width = fprintf(out, "  --%s %s", self->flag, self->value ? self->value : "");
        fprintf(out, "%*s%s\n      %s\n      Default: %s\n", 32 - width, "", variable_of(self).text,
                self->help, self->fallback);
    }
    fprintf(out, "  -h, --help\n  -V, --version\n");
}
