/* Runs the programs that lie beside the test program, and gives them temporary folders and files.
 */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    char text[PATH_MAX];
} test_path;

/* A program beside this one, as in program_path("arrayctl").text. */
test_path program_path(const char *name);

test_path path_in(const char *folder, const char *name);

/* A new, empty folder with a short path. It is removed when the run ends. */
test_path temporary_folder(void);

/* The whole file, or "" if there is none; the caller frees it. */
char *read_text(const char *path);
void write_text(const char *path, const char *text);

/* For attach, which wants F_SEAL_SHRINK. */
int sealed_memfd(long size, int seals);

/* Starts words[0] with its output in those files; NULL keeps this program's. The words end in
 * NULL. It is killed if its parent dies. */
pid_t process_start(const char *const *words, const char *stdout_path, const char *stderr_path);

/* Runs it to its end and expects that exit status. The caller frees the stdout and stderr. */
char *process_output(const char *const *words, int expected_status);

/* How many it has open. */
int process_descriptors(pid_t);

/* A figure of its /proc/PID/status, such as "VmRSS". Sizes are in bytes. */
int64_t process_figure(pid_t, const char *figure);
