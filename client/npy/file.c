/* The static functions here return 0 or an errno value. */
#include "npy/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

/* A new file beside its target. Where it can, it has no name until it is complete, so that even a
 * killed process leaves nothing behind. */
typedef struct {
    int fd;
    bool named;
    char path[PATH_MAX + 32];
} draft;

static int open_draft(const char *target, draft *file)
{
    char copy[PATH_MAX];
    uint64_t salt = 0;
    if (snprintf(copy, sizeof copy, "%s", target) >= (int)sizeof copy)
        return ENAMETOOLONG;
    if (getrandom(&salt, sizeof salt, 0) < 0)
        return errno;
    const char *folder = dirname(copy);
    snprintf(file->path, sizeof file->path, "%s/.npy-%016" PRIx64, folder, salt);

    bool linkable = access("/proc/self/fd", F_OK) == 0;
    file->fd = linkable ? open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666) : -1;
    if (file->fd >= 0)
        return 0;
    file->fd = open(file->path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    file->named = file->fd >= 0;
    return file->named ? 0 : errno;
}

static int complete_draft(draft *file, const struct stat *old, const ad_content *what)
{
    if (old)
        (void)fchmod(file->fd, old->st_mode & 0777); /* some file systems have no modes */
    int cause = what->write(what, file->fd);
    if (cause)
        return cause;
    /* The old bytes may go only once the new ones are sure to last. */
    if (old && fdatasync(file->fd) != 0)
        return errno;
    if (file->named)
        return 0;

    char unnamed[32];
    snprintf(unnamed, sizeof unnamed, "/proc/self/fd/%d", file->fd);
    file->named = linkat(AT_FDCWD, unnamed, AT_FDCWD, file->path, AT_SYMLINK_FOLLOW) == 0;
    return file->named ? 0 : errno;
}

static int write_atomically(const char *target, const struct stat *old, const ad_content *what)
{
    draft file = {.fd = -1};
    int cause = open_draft(target, &file);
    if (cause)
        return cause;
    cause = complete_draft(&file, old, what);
    if (close(file.fd) != 0 && !cause)
        cause = errno;
    if (!cause && rename(file.path, target) != 0)
        cause = errno;
    if (cause && file.named)
        unlink(file.path);
    return cause;
}

static int write_in_place(const char *path, const ad_content *what)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return errno;
    int cause = what->write(what, fd);
    close(fd);
    return cause;
}

static int write_to(const char *path, const ad_content *what)
{
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return what->write(what, STDOUT_FILENO);
    struct stat old;
    if (stat(path, &old) != 0)
        return errno == ENOENT ? write_atomically(path, NULL, what) : errno;
    if (!S_ISREG(old.st_mode))
        return write_in_place(path, what);

    /* A symbolic link stays a link, and a read-only file stays as it is. */
    char target[PATH_MAX];
    if (!realpath(path, target) || access(target, W_OK) != 0)
        return errno;
    return write_atomically(target, &old, what);
}

ad_status ad_write_file(const char *path, const ad_content *what, ad_error *err)
{
    int cause = write_to(path, what);
    if (cause) {
        return ad_fail(err, AD_IO, "cannot write %.300s: %s",
                       strcmp(path, "-") == 0 ? "standard output" : path, strerror(cause));
    }
    return AD_OK;
}
