#include "e2e/shell.h"

#include "support/process.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

const shell_result *shell(const char *format, ...)
{
    static shell_result result;
    char script[2 * PATH_MAX];
    test_path arrayctl = program_path("arrayctl");
    int used =
        snprintf(script, sizeof script, "cd '%s'; export PATH='%s':$PATH ARRAYD_CONNECT=%s TCP=%s;",
                 suite_daemon.folder, dirname(arrayctl.text), suite_daemon.address,
                 suite_daemon.tcp_address);
    va_list args;
    va_start(args, format);
    vsnprintf(script + used, sizeof script - used, format, args);
    va_end(args);

    test_path out = path_in(suite_daemon.folder, "stdout"),
              err = path_in(suite_daemon.folder, "stderr");
    remove(out.text);
    remove(err.text);
    int status = -1;
    waitpid(process_start((const char *[]){"/bin/sh", "-ec", script, NULL}, out.text, err.text),
            &status, 0);
    free(result.out);
    free(result.err);
    result = (shell_result){WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_text(out.text),
                            read_text(err.text)};
    return &result;
}

void expect_output(const char *command, const char *output)
{
    const shell_result *got = shell("%s", command);
    ck_assert_msg(got->status == 0 && !got->err[0] && strcmp(got->out, output) == 0,
                  "%s\nexited with %d and printed\n%.900s%.900s\ninstead of\n%s", command,
                  got->status, got->out, got->err, output);
}

void expect_complaint(const char *command, int status, const char *words)
{
    const shell_result *got = shell("%s", command);
    ck_assert_msg(got->status == status && strstr(got->err, words),
                  "%s\nexited with %d and said\n%.900s\ninstead of %d and \"%s\"", command,
                  got->status, got->err, status, words);
}
