/* A real GPU's failure, which the other suites only imitate. */
#include "e2e/monitored.h"
#include "support/wire.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { IDLE, BUSY, CASES };

START_TEST(a_failed_kernel_ends_readiness_and_then_the_daemon)
{
    test_path trigger = path_in(temporary_folder().text, "trap");
    setenv("ARRAYD_TEST_TRAP", trigger.text, 1);
    setenv("LD_PRELOAD", program_path("gpu_trap.so").text, 1);
    test_daemon daemon;
    daemon_start(&daemon, (daemon_options){.backend = "cuda", .flags = FLAGS(METRICS_FLAGS)});
    arrayd_client *client = daemon_connect(&daemon);
    int port = metrics_port(&daemon);
    assert_has(http_get(port, "/readyz"), "200 OK");

    ck_assert_int_eq(mkdir(trigger.text, 0700), 0);
    while (_i == BUSY && arrayd_call(client, NULL, "sort x=[2,1]") == ARRAYD_OK)
        continue;
    while (strstr(http_get(port, "/readyz"), "200 OK"))
        usleep(2000);
    assert_has(http_get(port, "/healthz"), "device_lost");
    assert_status(client, arrayd_call(client, NULL, "ping"), ARRAYD_UNAVAILABLE);
    arrayd_close(client);

    int status;
    ck_assert_int_eq(waitpid(daemon.child, &status, 0), daemon.child);
    ck_assert(WIFEXITED(status) && WEXITSTATUS(status) == 1);
}
END_TEST

TEST_SUITE(device_loss_cuda)
{
    if (gpu_missing())
        skip_tests(CASES, "device_loss_cuda", gpu_missing());
    else
        tcase_add_loop_test(tests, a_failed_kernel_ends_readiness_and_then_the_daemon, 0, CASES);
}
