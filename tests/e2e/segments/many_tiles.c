/* The paths that a GPU takes only for millions of items, on data whose answers have a formula. */
#include "support/daemon.h"

static arrayd_client *client;

static void assert_none_wrong(const char *what)
{
    const arrayd_value *reply;
    assert_ok(client, arrayd_call(client, &reply, "reduce x=wrong op=count_nonzero"));
    ck_assert_msg(arrayd_as_int(reply) == 0, "%s: %d results are wrong", what,
                  (int)arrayd_as_int(reply));
}

/* Each is the offset of list i. */
static const struct {
    const char *offset;
    int lists;
} shapes[] = {
    {"5 + 3 * i", 500000},
    {"5 + 3 * i + (i % 1000 == 7)", 500000},       /* equal lengths, but for pairs that cancel */
    {"where(i < 9, i, 6000000 + i)", 100000},      /* a giant among single items */
    {"i // 3000 * 1900000 + i % 3000 // 2", 9001}, /* giants among empty lists */
};

START_TEST(lists_give_the_same_with_and_without_a_plan)
{
    const arrayd_value *last;
    client = daemon_connect(&suite_daemon);
    arrayd_send(client, "arange stop=%d out=i", shapes[_i].lists + 1);
    arrayd_send(client, "eval expr=%s vars={i} out=offsets", shapes[_i].offset);
    arrayd_send(client, "index x=offsets at=[{stop=-1}] out=a");
    arrayd_send(client, "index x=offsets at=[{start=1}] out=b");
    assert_ok(client, arrayd_call(client, &last, "reduce x=offsets op=max"));
    arrayd_send(client, "arange stop=%d out=x", (int)arrayd_as_int(last) + 3);
    /* The first call checks the offsets, the second fills a plan, and the third uses it. */
    for (int call = 0; call < 3; call++) {
        arrayd_send(client, "segment_reduce x=x offsets=offsets op=sum out=got");
        arrayd_send(client, "eval expr='2 * got != (b - a) * (a + b - 1)' vars={got a b} "
                            "out=wrong");
        assert_none_wrong("sum");
    }
    for (int call = 0; call < 2; call++) {
        arrayd_send(client, "segment_reduce x=x offsets=offsets op=argmax local=true out=got");
        arrayd_send(client, "eval expr='got != b - a - 1' vars={got a b} out=wrong");
        assert_none_wrong("argmax");
    }
    arrayd_close(client);
}
END_TEST

static const struct {
    const char *dtype, *op;
} reductions[] = {
    {"float32", "sum"}, {"float64", "sum"},    {"float16", "mean"}, {"float32", "argmin"},
    {"float64", "max"}, {"float64", "argmax"}, {"int8", "argmin"},  {"int16", "min"},
    {"uint8", "all"},   {"int32", "prod"},
};

START_TEST(a_plan_changes_no_bit_of_equal_lists)
{
    const arrayd_value *items;
    client = daemon_connect(&suite_daemon);
    /* Stretches of each length from 1 to 17, and one long list between them. */
    arrayd_send(client, "arange stop=900000 out=i");
    arrayd_send(client, "eval expr=%s vars={i n=50000} out=lengths",
                "1 + i // n % 17 + (i % n == 0) * 5001");
    arrayd_send(client, "scan x=lengths out=offsets");
    assert_ok(client, arrayd_call(client, &items, "reduce x=lengths op=sum"));
    arrayd_send(client, "random shape=[%d] dtype=%s seed=5 out=x", (int)arrayd_as_int(items),
                reductions[_i].dtype);
    arrayd_send(client, "segment_reduce x=x offsets=offsets op=%s out=first", reductions[_i].op);
    for (int call = 0; call < 2; call++) {
        arrayd_send(client, "segment_reduce x=x offsets=offsets op=%s out=got", reductions[_i].op);
        arrayd_send(client, "eval expr='got != first' vars={got first} out=wrong");
        assert_none_wrong(reductions[_i].op);
    }
    arrayd_close(client);
}
END_TEST

/* Each is the target of step i of n. */
static const char *const targets[] = {
    "i * 7919 % n",
    "where(i > n // 2, i - i % 1000 // 997 * 777, i) * 7919 % n", /* a few late duplicates */
    "i * 7919 % (n // 3)",                                        /* three rounds */
    "i // 2",
};

START_TEST(the_last_step_of_a_long_index_wins)
{
    enum { STEPS = (1 << 21) + 5 };
    client = daemon_connect(&suite_daemon);
    arrayd_send(client, "arange stop=%d out=i", STEPS);
    arrayd_send(client, "eval expr=%s vars={i n=%d} out=index", targets[_i], STEPS);
    arrayd_send(client, "eval expr='int32(i)' vars={i} out=i");
    arrayd_send(client, "segment_reduce x=i parents=index groups=%d op=max initial=-1 out=want",
                STEPS);
    arrayd_send(client, "full shape=[%d] dtype=int32 value=-1 out=got", STEPS);
    arrayd_send(client, "assign x=got at=[index] value=i out=got");
    arrayd_send(client, "eval expr='got != want' vars={got want} out=wrong");
    assert_none_wrong("items");

    arrayd_send(client, "reshape x=i shape=[-1, 1] out=i");
    arrayd_send(client, "reshape x=want shape=[-1, 1] out=want");
    arrayd_send(client, "full shape=[%d, 3] dtype=int32 value=-1 out=got", STEPS);
    arrayd_send(client, "assign x=got at=[index] value=i out=got");
    arrayd_send(client, "eval expr='got != want' vars={got want} out=wrong");
    assert_none_wrong("rows");
    arrayd_close(client);
}
END_TEST

BACKEND_SUITE(many_tiles)
{
    backend_loop_test(suite, lists_give_the_same_with_and_without_a_plan, 0, AD_COUNT(shapes));
    backend_loop_test(suite, a_plan_changes_no_bit_of_equal_lists, 0, AD_COUNT(reductions));
    backend_loop_test(suite, the_last_step_of_a_long_index_wins, 0, AD_COUNT(targets));
}
