/* Cached metadata and joint launches save time, and never change an answer. */
#include "support/daemon.h"

enum { LISTS = 1 << 21, LIST_LENGTH = 4, PIPELINE = 200 };

static int64_t memory_used(arrayd_client *client)
{
    const arrayd_value *stats;
    assert_ok(client, arrayd_call(client, &stats, "stats"));
    return arrayd_as_int(arrayd_field(stats, "memory_used"));
}

/* Counts the lists whose argmax differs from that of the same items as rows of a matrix. */
static int64_t count_wrong_lists(arrayd_client *client, const char *x)
{
    const arrayd_value *reply;
    arrayd_send(client, "segment_reduce x=%s offsets=offsets op=argmax local=true out=got", x);
    arrayd_send(client, "reshape x=%s shape=[-1, %d] out=rows", x, LIST_LENGTH);
    arrayd_send(client, "reduce x=rows op=argmax axis=1 out=want");
    arrayd_send(client, "eval expr='got != want' vars={got, want} out=wrong");
    arrayd_send(client, "reduce x=wrong op=count_nonzero");
    assert_ok(client, arrayd_wait(client, &reply));
    return arrayd_as_int(reply);
}

START_TEST(plans_serve_every_width_until_the_offsets_are_written)
{
    static const char *const dtypes[] = {"float32", "float64", "int8", "int16"};
    arrayd_client *client = daemon_connect(&suite_daemon);
    int64_t before = memory_used(client);
    arrayd_send(client, "arange stop=%d step=%d out=offsets", LISTS * LIST_LENGTH + 1, LIST_LENGTH);
    for (int i = 0; i < 4; i++) {
        arrayd_send(client, "random shape=[%d] dtype=%s seed=1 out=%s", LISTS * LIST_LENGTH,
                    dtypes[i], dtypes[i]);
    }
    /* The first call checks, the next of each width plans, and the rest use what is kept. */
    for (int call = 0; call < 9; call++)
        ck_assert_int_eq(count_wrong_lists(client, dtypes[call % 4]), 0);

    const arrayd_value *reply;
    arrayd_send(client, "full shape=[%d] dtype=int64 out=zeros", LISTS);
    arrayd_send(client, "write x=offsets start=0 value=zeros");
    arrayd_send(client, "reduce x=float32 op=argmax out=want");
    for (int call = 0; call < 3; call++) {
        arrayd_send(client, "segment_reduce x=float32 offsets=offsets op=argmax out=got");
        arrayd_send(client, "eval expr='got == want' vars={got, want} out=wrong");
        arrayd_send(client, "nonzero x=wrong");
        assert_ok(client, arrayd_wait(client, &reply));
        ck_assert_int_eq(arrayd_as_int(reply), LISTS - 1);
    }

    arrayd_send(client, "free names=[offsets, zeros, rows, got, want, wrong]");
    arrayd_send(client, "free names=[float32, float64, int8, int16]");
    ck_assert_int_eq(arrayd_wait(client, NULL), ARRAYD_OK);
    ck_assert_int_le(memory_used(client), before);
    arrayd_close(client);
}
END_TEST

static arrayd_status use_index(arrayd_client *client, const char *x, bool to_assign)
{
    return to_assign ? arrayd_call(client, NULL, "assign x=%s at=[i] value=7", x)
                     : arrayd_call(client, NULL, "index x=%s at=[i]", x);
}

START_TEST(an_index_is_checked_again_for_a_shorter_axis_and_after_a_write)
{
    arrayd_client *client = daemon_connect(&suite_daemon);
    arrayd_send(client, "arange stop=10 out=ten");
    arrayd_send(client, "arange stop=9 out=nine");
    assert_ok(client, arrayd_call(client, NULL, "put x=[0, 9, 3] out=i"));
    for (int round = 0; round < 2; round++) {
        assert_ok(client, use_index(client, "ten", _i % 2));
        assert_status(client, use_index(client, "nine", _i % 2), ARRAYD_OUT_OF_RANGE);
    }
    if (_i < 2)
        assert_ok(client, arrayd_call(client, NULL, "write x=i start=2 value=[10]"));
    else
        assert_ok(client, arrayd_call(client, NULL, "assign x=i at=[2] value=10 out=i"));
    assert_status(client, use_index(client, "ten", _i % 2), ARRAYD_OUT_OF_RANGE);
    arrayd_close(client);
}
END_TEST

START_TEST(pipelined_tiny_reductions_keep_their_own_answers)
{
    arrayd_client *client = daemon_connect(&suite_daemon);
    assert_ok(client, arrayd_call(client, NULL, "arange stop=1000 out=x"));
    for (int i = 0; i < PIPELINE; i++)
        arrayd_send(client, "reduce x=x op=%s initial=%d", i % 50 < 45 ? "sum" : "max", 10 * i);
    for (int i = 0; i < PIPELINE; i++) {
        const arrayd_value *reply;
        int initial = 10 * i, greatest = initial > 999 ? initial : 999;
        assert_ok(client, arrayd_receive(client, &reply));
        ck_assert_int_eq(arrayd_as_int(reply), i % 50 < 45 ? 499500 + initial : greatest);
    }
    arrayd_close(client);
}
END_TEST

START_TEST(a_tiny_reduction_sees_what_came_before_it_and_nothing_after)
{
    arrayd_client *client = daemon_connect(&suite_daemon);
    assert_ok(client, arrayd_call(client, NULL, "put x=[0] out=total"));
    for (int i = 0; i < PIPELINE; i++) {
        arrayd_send(client, "reduce x=total op=sum initial=1 out=next");
        arrayd_send(client, "reduce x=next op=sum");
        arrayd_send(client, "reduce x=total op=sum");
        arrayd_send(client, "write x=total start=0 value=next");
    }
    for (int i = 0; i < 4 * PIPELINE; i++) {
        const arrayd_value *reply;
        assert_ok(client, arrayd_receive(client, &reply));
        if (i % 4 == 1 || i % 4 == 2)
            ck_assert_int_eq(arrayd_as_int(reply), i / 4 + (i % 4 == 1));
    }
    arrayd_close(client);
}
END_TEST

BACKEND_SUITE(shortcuts)
{
    backend_test(suite, plans_serve_every_width_until_the_offsets_are_written);
    backend_loop_test(suite, an_index_is_checked_again_for_a_shorter_axis_and_after_a_write, 0, 4);
    backend_test(suite, pipelined_tiny_reductions_keep_their_own_answers);
    backend_test(suite, a_tiny_reduction_sees_what_came_before_it_and_nothing_after);
}
