/* What the daemon tells a service manager. */
#include "support/daemon.h"
#include "support/wire.h"

#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define EXTENSION "EXTEND_TIMEOUT_USEC=300000000\n"

static int manager;

static void play_manager(bool is_abstract)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    int length = snprintf(name.sun_path, sizeof name.sun_path, "%s%.90s/notify",
                          is_abstract ? "@" : "", temporary_folder().text);
    setenv("NOTIFY_SOCKET", name.sun_path, 1);
    if (is_abstract)
        name.sun_path[0] = '\0';
    manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    ck_assert(
        !bind(manager, (struct sockaddr *)&name, offsetof(struct sockaddr_un, sun_path) + length));
}

/* A slow machine may ask for more time more than once. */
static void expect_message(const char *start)
{
    char message[256];
    do {
        ssize_t length = recv(manager, message, sizeof message - 1, 0);
        ck_assert_int_gt(length, 0);
        message[length] = '\0';
    } while (strcmp(start, EXTENSION) != 0 && strcmp(message, EXTENSION) == 0);
    ck_assert_msg(strncmp(message, start, strlen(start)) == 0, "%s is not %s", message, start);
}

START_TEST(it_hears_of_each_phase)
{
    play_manager(_i);
    test_daemon daemon;
    test_path state = temporary_folder();
    daemon_start(&daemon, (daemon_options){.flags = FLAGS("--state-dir", state.text)});
    expect_message("STATUS=restoring\n");
    expect_message(EXTENSION);
    expect_message("READY=1\nSTATUS=serving\n");

    kill(daemon.pid, SIGHUP);
    expect_message("RELOADING=1\nMONOTONIC_USEC=");
    expect_message("READY=1\n");

    daemon_stop(&daemon);
    expect_message("STOPPING=1\nSTATUS=draining\n");
    expect_message("STATUS=saving\n");
    expect_message(EXTENSION);
    close(manager);
}
END_TEST

START_TEST(one_that_cannot_be_reached_costs_only_a_warning)
{
    test_path nowhere = path_in(temporary_folder().text, "absent");
    setenv("NOTIFY_SOCKET", _i ? nowhere.text : "relative", 1);
    test_daemon daemon;
    daemon_start(&daemon, (daemon_options){0});
    daemon_stop(&daemon);
    char *log = daemon_log(&daemon);
    assert_has(log, "warning cannot notify the service manager: ");
    free(log);
}
END_TEST

TEST_SUITE(supervisor)
{
    tcase_add_loop_test(tests, it_hears_of_each_phase, 0, 2);
    tcase_add_loop_test(tests, one_that_cannot_be_reached_costs_only_a_warning, 0, 2);
}
