/* Shared memory: attach, detach, ranges of regions, and the descriptors that bring them. */
#include "support/daemon.h"
#include "support/wire.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SIZE = 1 << 16 };

/* Closes the descriptor. */
static void send_attach(wire *c, int descriptor, long size)
{
    wire_queue(c, "attach", "{'size': %ld}", size);
    wire_flush_with_descriptor(c, descriptor);
    close(descriptor);
}

static const char *attach(wire *c, int descriptor, long size)
{
    send_attach(c, descriptor, size);
    return wire_next(c);
}

#define RANGE(dtype, length)                                                                       \
    "{'dtype': '" dtype "', 'shape': [" #length "], 'region': 1, 'offset': %ld}"

START_TEST(carries_data_both_ways_at_any_alignment)
{
    wire *c = wire_connect(suite_daemon.address);
    int memfd = sealed_memfd(SIZE, F_SEAL_SHRINK);
    uint8_t *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);
    ck_assert_str_eq(attach(c, memfd, SIZE), "{'region':1}");

    memcpy(memory + 3, (int32_t[]){7, -8}, 8);
    wire_call(c, "put", "{'x': " RANGE("int32", 2) ", 'out': 'a'}", 3L);
    wire_call(c, "full", "{'shape': [4], 'dtype': 'bool', 'out': 'b'}");
    wire_call(c, "write", "{'x': 'b', 'start': 1, 'value': " RANGE("bool", 2) "}", 3L);
    memset(memory, 0, SIZE);
    assert_has(wire_call(c, "get", "{'x': 'b'}"), "<00010000>");

    wire_queue(c, "get", "{'x': 'a', 'start': 1, 'region': 1, 'offset': %d}", SIZE - 4);
    wire_queue(c, "detach", "{'region': 1}");
    wire_queue(c, "get", "{'x': 'a', 'region': 1, 'offset': 0}");
    ck_assert_str_eq(wire_next(c), "{'dtype':'int32','shape':[1]}");
    ck_assert_mem_eq(memory + SIZE - 4, &(int32_t){-8}, 4);
    ck_assert_str_eq(wire_next(c), "nil");
    assert_has(wire_next(c), "not_found: this connection has no region 1");
    munmap(memory, SIZE);
    wire_close(c);
}
END_TEST

START_TEST(ranges_stay_inside_a_region_of_their_own_connection)
{
    wire *c = wire_connect(suite_daemon.address), *other = wire_connect(suite_daemon.address);
    attach(c, sealed_memfd(SIZE, F_SEAL_SHRINK), 100);
    static const long offsets[] = {-1, 93, 101, INT64_MAX};
    for (size_t i = 0; i < AD_COUNT(offsets); i++) {
        assert_has(wire_call(c, "get", "{'x': " RANGE("int64", 1) "}", offsets[i]), "invalid: ");
        assert_has(wire_call(c, "get", "{'x': [1], 'region': 1, 'offset': %ld}", offsets[i]),
                   "invalid: ");
    }
    assert_has(wire_call(other, "get", "{'x': " RANGE("int64", 1) "}", 0L), "not_found: ");
    wire_close(c);
    wire_await_stat(other, "pinned_used", 0);
    wire_close(other);
}
END_TEST

START_TEST(refuses_memory_that_could_vanish)
{
    wire *c = wire_connect(suite_daemon.address);
    assert_has(attach(c, sealed_memfd(SIZE, F_SEAL_GROW), SIZE), "sealed with F_SEAL_SHRINK");
    assert_has(attach(c, open(suite_daemon.folder, O_RDONLY), 1), "sealed with F_SEAL_SHRINK");
    assert_has(attach(c, sealed_memfd(SIZE, F_SEAL_SHRINK | F_SEAL_WRITE), SIZE),
               "cannot be mapped");
    assert_has(attach(c, sealed_memfd(SIZE, F_SEAL_SHRINK), SIZE + 1), "invalid: size is 65537");
    assert_has(attach(c, sealed_memfd(SIZE, F_SEAL_SHRINK), 0), "invalid: size is 0");

    int memfd = sealed_memfd(SIZE, F_SEAL_SHRINK);
    wire_queue(c, "attach", "{'size': 1, 'chain': true}");
    wire_flush_with_descriptor(c, memfd);
    close(memfd);
    assert_has(wire_next(c), "skipped: ");
    assert_has(wire_call(c, "attach", "{'size': 1}"), "invalid: no descriptor came");
    wire_close(c);
}
END_TEST

START_TEST(caps_pinned_bytes_and_descriptors)
{
    test_daemon daemon;
    const char *flags[] = {"--pinned-limit", "1MiB", "--max-descriptors", "2", NULL};
    daemon_start(&daemon, (daemon_options){.backend = suite_daemon.backend, .flags = flags});
    wire *c = wire_connect(daemon.address);
    for (int i = 0; i < 17; i++)
        send_attach(c, sealed_memfd(SIZE, F_SEAL_SHRINK), SIZE);
    for (int i = 0; i < 17; i++)
        assert_has(wire_next(c), i < 16 ? "{'region':" : "limit: ");

    int memfd = sealed_memfd(SIZE, 0);
    for (int i = 0; i < 5; i++) {
        wire_queue(c, "ping", "{}");
        wire_flush_with_descriptor(c, memfd);
        wire_next(c);
    }
    close(memfd);
    for (int i = 0; i < 3; i++)
        assert_has(wire_call(c, "attach", "{'size': 1}"), i < 2 ? "sealed" : "no descriptor");
    wire_close(c);
    daemon_stop(&daemon);
}
END_TEST

BACKEND_SUITE(regions)
{
    backend_test(suite, carries_data_both_ways_at_any_alignment);
    backend_test(suite, ranges_stay_inside_a_region_of_their_own_connection);
    backend_test(suite, refuses_memory_that_could_vanish);
    backend_test(suite, caps_pinned_bytes_and_descriptors);
}
