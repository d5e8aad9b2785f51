#include "support/process.h"

#include <check.h>
#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Not under TMPDIR, which may be too long for a socket's path. */
static char run_folder[] = "/tmp/arrayd-test-XXXXXX";
static pid_t run_pid;

/* Check's assertions work only inside a test or fixture, and these functions run outside too. */
static void require(int condition, const char *what)
{
    if (!condition) {
        perror(what);
        abort();
    }
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

__attribute__((constructor)) static void create_run_folder(void)
{
    require(mkdtemp(run_folder) != NULL, run_folder);
    run_pid = getpid();
}

/* One folder for the whole run, so that a test that dies leaves nothing behind either. */
__attribute__((destructor)) static void remove_run_folder(void)
{
    if (getpid() == run_pid)
        nftw(run_folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

test_path path_in(const char *folder, const char *name)
{
    test_path path;
    require(snprintf(path.text, sizeof path.text, "%s/%s", folder, name) < PATH_MAX, name);
    return path;
}

test_path program_path(const char *name)
{
    test_path self = {""};
    require(readlink("/proc/self/exe", self.text, sizeof self.text - 1) > 0, "/proc/self/exe");
    *strrchr(self.text, '/') = '\0';
    return path_in(self.text, name);
}

test_path temporary_folder(void)
{
    test_path folder = path_in(run_folder, "XXXXXX");
    require(mkdtemp(folder.text) != NULL, folder.text);
    return folder;
}

char *read_text(const char *path)
{
    char *text = NULL;
    size_t capacity = 0;
    FILE *file = fopen(path, "re");
    ssize_t size = file ? getdelim(&text, &capacity, '\0', file) : -1;
    if (file)
        fclose(file);
    if (size >= 0)
        return text;
    free(text);
    return strdup("");
}

void write_text(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

int sealed_memfd(long size, int seals)
{
    int memfd = memfd_create("region", MFD_ALLOW_SEALING | MFD_CLOEXEC);
    ck_assert(memfd >= 0 && !ftruncate(memfd, size) && !fcntl(memfd, F_ADD_SEALS, seals));
    return memfd;
}

static void redirect(int descriptor, const char *path)
{
    if (!path)
        return;
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    require(file >= 0 && dup2(file, descriptor) >= 0, path);
}

pid_t process_start(const char *const *words, const char *stdout_path, const char *stderr_path)
{
    fflush(NULL);
    pid_t parent = getpid(), child = fork();
    require(child >= 0, "fork");
    if (child > 0)
        return child;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == parent) {
        redirect(STDOUT_FILENO, stdout_path);
        redirect(STDERR_FILENO, stderr_path);
        execv(words[0], (char *const *)words);
        perror(words[0]);
    }
    _exit(127);
}

char *process_output(const char *const *words, int expected_status)
{
    test_path folder = temporary_folder(), output = path_in(folder.text, "output");
    int status = -1;
    waitpid(process_start(words, output.text, output.text), &status, 0);
    char *text = read_text(output.text);
    ck_assert_msg(WIFEXITED(status) && WEXITSTATUS(status) == expected_status,
                  "%s ended with wait status %d: %.1000s", words[0], status, text);
    return text;
}

static test_path proc_path(pid_t pid, const char *name)
{
    test_path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/%s", (int)pid, name);
    return path;
}

int process_descriptors(pid_t pid)
{
    DIR *folder = opendir(proc_path(pid, "fd").text);
    require(folder != NULL, "a process's descriptors");
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

int64_t process_figure(pid_t pid, const char *figure)
{
    char *status = read_text(proc_path(pid, "status").text);
    const char *line = strstr(status, figure);
    require(line != NULL, figure);
    char *unit;
    int64_t value = strtoll(line + strlen(figure) + 1, &unit, 10);
    value *= strncmp(unit, " kB", 3) == 0 ? 1024 : 1;
    free(status);
    return value;
}
