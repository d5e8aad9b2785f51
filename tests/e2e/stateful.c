#include "e2e/stateful.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

enum { MAX_FLAGS = 16 };

stateful_setting state;

void state_prepare(void)
{
    state = (stateful_setting){.folder = path_in(temporary_folder().text, "state")};
}

void state_start_with(daemon_options options)
{
    const char *flags[MAX_FLAGS] = {"--state-dir", state.folder.text, "--workers", "4"};
    for (int i = 0; options.flags && options.flags[i]; i++)
        flags[4 + i] = options.flags[i];
    options.flags = flags;
    daemon_start(&state.daemon, options);
    state.client = wire_connect(state.daemon.address);
}

void state_start(void)
{
    state_start_with((daemon_options){0});
}

void state_start_faulty(const char *const *flags)
{
    test_path path = path_in(temporary_folder().text, "faults");
    int file = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    ck_assert(file >= 0 && ftruncate(file, sizeof *state.faults) == 0);
    state.faults = mmap(NULL, sizeof *state.faults, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    setenv(FAULTS_VARIABLE, path.text, 1);
    state_start_with(
        (daemon_options){.backend = "auto", .flags = flags, .program = "faulty_arrayd"});
}

void state_stop(void)
{
    wire_close(state.client);
    daemon_stop(&state.daemon);
}

/* The exit status does not tell a sanitizer's report from a failure or a kill that is expected. */
static void assert_no_report(char *log)
{
    ck_assert_msg(!strstr(log, "Sanitizer") && !strstr(log, "runtime error"), "%.2000s", log);
    free(log);
}

int state_await_exit(void)
{
    int status = -1;
    waitpid(state.daemon.child, &status, 0);
    wire_close(state.client);
    assert_no_report(daemon_log(&state.daemon));
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

void state_kill(void)
{
    kill(state.daemon.pid, SIGKILL);
    state_await_exit();
}

void state_assert_refused(const char *flag, const char *part)
{
    char *before = state_fingerprint();
    test_path program = program_path("arrayd");
    char listen[PATH_MAX];
    snprintf(listen, sizeof listen, "--listen=unix:%.80s/s", temporary_folder().text);
    const char *words[] = {
        program.text, "--backend=cpu", listen, "--state-dir", state.folder.text, flag, NULL};
    char *log = process_output(words, 1);
    assert_has(log, part);
    assert_same_text(state_fingerprint(), before);
    assert_no_report(log);
    free(before);
}

/* The directory */

test_path state_file(const char *name)
{
    return path_in(state.folder.text, name);
}

static int is_entry(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static char *describe_entries(void (*describe)(FILE *, const char *name))
{
    struct dirent **entries = NULL;
    int count = scandir(state.folder.text, &entries, is_entry, alphasort);
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (int i = 0; i < count; i++) {
        describe(out, entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    fclose(out);
    return text;
}

static void print_name(FILE *out, const char *name)
{
    fprintf(out, "%s ", name);
}

test_path state_listing(void)
{
    test_path listing;
    char *text = describe_entries(print_name);
    snprintf(listing.text, sizeof listing.text, "%s", text);
    free(text);
    return listing;
}

static void print_fingerprint(FILE *out, const char *name)
{
    struct stat status = {0};
    int file = open(state_file(name).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    uint64_t hash = 0;
    if (file >= 0) {
        fstat(file, &status);
        char part[1 << 16];
        for (ssize_t size; (size = read(file, part, sizeof part)) > 0;)
            hash = XXH3_64bits_withSeed(part, size, hash);
        close(file);
    }
    fprintf(out, "%s %ju %jd %" PRIx64 "\n", name, (uintmax_t)status.st_ino,
            (intmax_t)status.st_size, hash);
}

char *state_fingerprint(void)
{
    return describe_entries(print_fingerprint);
}

/* The arrays */

char *state_arrays(void)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    fprintf(out, "%s\n", wire_call(state.client, "list", "{}"));
    msgpack_object_array list = state.client->reply.data.via.array.ptr[3].via.array;
    for (size_t i = 0; i < list.size; i++) {
        msgpack_object_str name = list.ptr[i].via.map.ptr[2].val.via.str;
        wire_queue(state.client, "get", "{'x': '%.*s'}", (int)name.size, name.ptr);
    }
    for (size_t i = 0; i < list.size; i++) {
        wire_next(state.client);
        msgpack_object_bin data = wire_field(state.client, "data")->via.bin;
        fprintf(out, "%" PRIx64 " ", XXH3_64bits(data.ptr, data.size));
    }
    fclose(out);
    return text;
}

/* Faults */

void faults_arm(int kinds, fault_mode mode, int nth)
{
    state.faults->countdown = nth;
    state.faults->mode = mode;
    state.faults->kinds = kinds;
}

bool faults_disarm(void)
{
    state.faults->kinds = 0;
    state.faults->holding = false;
    return state.faults->countdown <= 0;
}

void faults_hold(wire *client, int kind, int nth)
{
    faults_arm(kind, HOLD, nth);
    wire_flush(client);
    while (!state.faults->holding)
        usleep(1000);
}
