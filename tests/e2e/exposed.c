#include "e2e/exposed.h"

#include <unistd.h>

void enter_exposed_folder(void)
{
    test_path folder = temporary_folder();
    ck_assert_int_eq(chdir(folder.text), 0);
    setenv("FILES", folder.text, 1);
    make_certificate(".", "ca", NULL, NULL, 1);
    make_certificate(".", "server", "ca", "DNS:localhost,IP:127.0.0.1", 1);
    write_text("tokens", "alice sha256:"
                         "d7ecdf25eaf3deba0f2628771dbdd22d4138ab6cf38f91ed02a2ca0dec7c8ab7"
                         " admin unlimited\n");
}

void start_exposed(const char *const *flags)
{
    daemon_start(&suite_daemon, (daemon_options){.tcp = true, .flags = flags});
}

void stop_exposed(void)
{
    daemon_stop(&suite_daemon);
}

void say_hello(wire *client)
{
    assert_has(wire_call(client, "hello", "{'token': '" TEST_TOKEN "'}"), "'protocol':1");
}
