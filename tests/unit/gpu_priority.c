/* Only small work goes ahead of other streams' work on the GPU. */
#include "unit/gpu.h"

#ifdef AD_HAVE_NVRTC

#include "kernels/cuda/runtime/priority.h"

enum { SMALL = 1024, LARGE = 1 << 24, MANY = 10000 };

static float *items, *results;

static void run_random(int64_t length)
{
    ad_random_job job = {{results, length, AD_FLOAT32}, 1};
    assert_runs(interpreting, random, &job);
}

static void settle(void)
{
    ck_assert(interpreting->backend->runtime->wait(interpreting) == AD_OK);
    run_random(1);
    ck_assert(ad_cuda_has_priority(interpreting));
}

static void run_copy(int64_t length)
{
    const ad_runtime *runtime = interpreting->backend->runtime;
    ck_assert(runtime->copy(interpreting, results, items, length * sizeof *items) == AD_OK);
}

static void run_eval(int64_t length)
{
    ad_span outputs[1];
    set_variable("x", AD_FLOAT32, (ad_shape){1, {length}}, items);
    ad_eval_job *job = gpu_job("x + 1", length, outputs);
    assert_runs(interpreting, eval, job);
}

static void (*const works[])(int64_t length) = {run_random, run_copy, run_eval};

static void allocate(void)
{
    items = gpu_memory(LARGE * sizeof *items);
    results = gpu_memory(LARGE * sizeof *results);
}

START_TEST(large_work_loses_priority_until_its_wait)
{
    allocate();
    for (int round = 0; round < 2; round++) {
        works[_i](SMALL);
        ck_assert(ad_cuda_has_priority(interpreting));
        works[_i](LARGE);
        ck_assert(!ad_cuda_has_priority(interpreting));
        ck_assert(ad_cuda_has_priority(compiling));
        run_random(SMALL);
        ck_assert(!ad_cuda_has_priority(interpreting));
        settle();
    }
}
END_TEST

/* As a pipeline of requests, and as the steps of a program. */
START_TEST(small_pieces_add_up)
{
    allocate();
    interpreting->backend->runtime->expect_repeats(interpreting, _i);
    for (int i = 0; i < MANY; i++)
        run_random(SMALL);
    ck_assert(!ad_cuda_has_priority(interpreting));
    settle();
}
END_TEST

/* A small job, a large one that overwrites its result, and a copy of that. */
START_TEST(a_change_of_priority_keeps_the_order)
{
    allocate();
    const ad_runtime *runtime = interpreting->backend->runtime;
    size_t bytes = SMALL * sizeof *items;
    for (int round = 0; round < 20; round++) {
        ad_random_job small = {{results + LARGE - SMALL, SMALL, AD_FLOAT32}, next_random()};
        ad_random_job large = {{results, LARGE, AD_FLOAT32}, next_random()};
        assert_runs(interpreting, random, &small);
        assert_runs(interpreting, random, &large);
        ck_assert(runtime->copy(interpreting, items, small.out.data, bytes) == AD_OK);
        settle();
        assert_runs(interpreting, random, &large);
        ck_assert_mem_eq(download(interpreting, items, bytes),
                         download(interpreting, small.out.data, bytes), bytes);
    }
}
END_TEST

#endif

enum { WORKS = 3, TESTS = WORKS + 3 };

TEST_SUITE(gpu_priority)
{
#ifdef AD_HAVE_NVRTC
    if (!use_gpu(tests, TESTS, "the priority of streams"))
        return;
    tcase_add_loop_test(tests, large_work_loses_priority_until_its_wait, 0, WORKS);
    tcase_add_loop_test(tests, small_pieces_add_up, 0, 2);
    tcase_add_test(tests, a_change_of_priority_keeps_the_order);
#else
    (void)tests;
    skip_tests(TESTS, "the priority of streams", "this build has no CUDA");
#endif
}
