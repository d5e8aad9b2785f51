/* The kernels generated for expressions. Nothing here needs a GPU. */
#include "kernels/cuda/jit/eval_compiler.h"
#include "kernels/expr/codegen/bytecode.h"
#include "kernels/expr/ir/loops.h"
#include "proto/support/hash.h"
#include "unit/expressions.h"

#include <stdio.h>
#include <stdlib.h>

static ad_kernel_plan plan, other;

static bool plans_are_equal(void)
{
    size_t size = ad_kernel_plan_size(&plan);
    return size == ad_kernel_plan_size(&other) && memcmp(&plan, &other, size) == 0;
}

START_TEST(a_new_value_needs_no_new_kernel)
{
    const char *text = "where((u8 < k) | (k == i8) | (k > two), f32 ** k * two + 2 * k, f32[k])";
    ad_kernel_plan_of(job_with(text, 1, 1), &plan);
    const int64_t values[] = {0, 2, -1, 64, 300, INT64_MIN};
    for (size_t i = 0; i < AD_COUNT(values); i++) {
        ad_kernel_plan_of(job_with(text, values[i], 1), &other);
        ck_assert_msg(plans_are_equal(), "value %zu", i);
    }
}
END_TEST

START_TEST(only_structure_and_dtypes_decide_the_kernel)
{
    ad_kernel_plan_of(job_of("f32 * 3"), &plan);
    ad_kernel_plan_of(job_of("x = three * 0.25  # other names, numbers and lengths\nx"), &other);
    ck_assert(plans_are_equal());
    ad_kernel_plan_of(job_of("f64 * 3"), &other);
    ck_assert(!plans_are_equal());
}
END_TEST

START_TEST(the_text_stays_out_of_the_source)
{
    ad_kernel_plan_of(job_of("secret = three * 987654 # hidden\nsecret,"), &plan);
    char *source = ad_kernel_source(&plan);
    ck_assert(strstr(source, "= ad_multiply_f32("));
    ck_assert(!strstr(source, "secret") && !strstr(source, "987654") && !strstr(source, "hidden"));
    free(source);
}
END_TEST

START_TEST(light_kernels_take_wide_packs)
{
    ad_kernel_plan_of(job_of("i8 * i8 > k"), &plan);
    ck_assert_int_eq(plan.pack, 16);
    ad_kernel_plan_of(job_of("f32 > k"), &plan);
    ck_assert_int_eq(plan.pack, 4);
    ad_kernel_plan_of(job_of("tan(sinh(f64 ** f64)) // cos(f64)"), &plan);
    ck_assert(plan.pack == 1 && plan.packs == 1);
}
END_TEST

START_TEST(divides_by_multiplying)
{
    const int bits = _i ? 64 : 32;
    const uint64_t top = ((uint64_t)1 << (bits - 1)) - 1;
    const uint64_t extents[] = {2, 3, 7, 64, 641, 1000003, top / 2, top / 2 + 2, top};
    static ad_eval_job job;
    static uint64_t words[AD_MAX_KERNEL_WORDS];
    job = *job_of(_i ? "tall + i8" : "cube + f32");
    ad_kernel_plan_of(&job, &plan);
    ck_assert_int_eq(plan.wide, _i);

    for (size_t e = 0; e < AD_COUNT(extents); e++) {
        uint64_t d = extents[e], last = top / d * d;
        job.extents[0] = (int64_t)d;
        ad_kernel_arguments(&job, &plan, NULL, NULL, words);
        const uint64_t *divisor = &words[AD_WORD_AXES];
        const uint64_t positions[] = {0, d - 1, d, last - 1, last, top};
        for (size_t p = 0; p < AD_COUNT(positions); p++) {
            uint64_t high = (uint64_t)((unsigned __int128)positions[p] * divisor[1] >> bits);
            ck_assert_uint_eq((high + positions[p]) >> divisor[2], positions[p] / d);
        }
    }
}
END_TEST

/* Follows the instructions with the numbers of steps in place of values. */
static ad_bytecode_size assert_assembles(const ad_eval_job *job)
{
    static ad_instruction code[AD_MAX_STEPS];
    static int in_cell[AD_MAX_STEPS];
    ad_bytecode_size size = ad_assemble(job, code);
    const ad_instruction *next = code;
    for (int s = 0, latest = -1; s < job->step_count; s++) {
        const ad_step *step = &job->steps[s];
        if (step->action == AD_DO_NUMBER)
            continue;
        ck_assert_int_eq(next->action, step->action);
        for (int i = 0; i < ad_actions[step->action].arity; i++) {
            int operand = next->operands[i], arg = step->args[i];
            if (job->steps[arg].action == AD_DO_NUMBER)
                ck_assert_int_eq(operand, AD_FIRST_NUMBER + job->steps[arg].slot);
            else
                ck_assert_int_eq(operand == AD_LATEST ? latest : in_cell[operand], arg);
        }
        if (next->cell != AD_NO_CELL) {
            ck_assert_int_lt(next->cell, size.cells);
            in_cell[next->cell] = s;
        }
        latest = s;
        next++;
    }
    ck_assert_int_eq(next - code, size.length);
    return size;
}

START_TEST(the_interpreter_finds_each_operand)
{
    static ad_eval_job job = {.step_count = 200};
    uint64_t random = test_seed() + _i;
    for (int s = 0; s < job.step_count; s++) {
        static const uint8_t actions[] = {AD_DO_LOAD, AD_DO_NUMBER, AD_DO_NEGATE, AD_DO_ADD,
                                          AD_DO_WHERE};
        random = ad_hash_word(random, s);
        job.steps[s] = (ad_step){s        ? actions[random % AD_COUNT(actions)]
                                 : _i % 2 ? AD_DO_LOAD
                                          : AD_DO_NUMBER,
                                 .slot = s};
        for (int i = 0; s && i < ad_actions[job.steps[s].action].arity; i++) {
            random = ad_hash_word(random, i);
            job.steps[s].args[i] = s - 1 - random % ad_min(s, 2 + 5 * _i);
        }
    }
    assert_assembles(&job);
}
END_TEST

START_TEST(the_interpreter_reuses_its_cells)
{
    ck_assert_int_eq(assert_assembles(job_of("sqrt(abs(f32 * 2 + k))")).cells, 0);
    const char *text = "a = f32 + 1; p = a * 2 + a; c = p * 3 + p; d = c * 4 + c; d * 5 + d";
    ck_assert_int_eq(assert_assembles(job_of(text)).cells, 1);
}
END_TEST

static const char *const compiled[] = {
    "f32 * f32 + k",
    "x = i8 > k; y = u16 // u16; x, y",
    "where(i32 >= 0, f64[i32] + u8[i32], one)",
    "cube + f32 * column",
    "column + three",
    "tall + i8",
    "2 + 2",
};

static const struct {
    const char *text, *name, *types;
} fused[] = {
    {"f32 * f32", "reduce_row_slabs", "arrayd::Sum<float>"},
    {"f64[i32]", "reduce_row_slabs", "arrayd::Mean<double, true>"},
    {"f32[i32] * 2", "reduce_column_slabs", "arrayd::Sum<float>"},
    {"f32 > k", "reduce_tiles", "arrayd::Tally<unsigned char>"},
    {"i16[i64]", "reduce_tiles", "arrayd::Least<unsigned short>"},
    {"-f32", "reduce_tiles", "arrayd::LeastKey<float>"},
    {"f64 + k", "reduce_tiles", "arrayd::Product<double>"},
    {"x = f32 * 2; m = i8 > 0; x, m", "count_in_shared", "float, arrayd::Float32Estimate"},
    {"i64 + 1", "count_in_shared", "unsigned long, arrayd::IntegerSearch"},
    {"f16[i32] * 2", "reduce_tiles", "arrayd::OnHalves<arrayd::Sum<float> >"},
    {"-bf16", "reduce_row_slabs", "arrayd::Least<arrayd::Half>"},
    {"f16 + 1", "count_in_shared", "arrayd::Half, arrayd::BinningHalves<arrayd::Float32Estimate>"},
    {"f32[i32] > k", "mark_groups", NULL},
    {"f32[i32]", "keep_marked", "unsigned int"},
};

#ifdef AD_HAVE_NVRTC

enum { OLDEST_GPU = 75, HOPPER = 90, FUTURE_GPU = 990 };

static void assert_compiles(int capability, const char *name)
{
    ad_blob cubin;
    ad_error err = {0};
    ad_status status = ad_compile_kernel(&plan, (ad_architecture){.capability = capability},
                                         &(ad_disk_cache){0}, NULL, &cubin, &err);
    ck_assert_msg(status == AD_OK, "%s", err.text);
    ck_assert_mem_eq(cubin.data, "\177ELF", 4);
    ck_assert(memmem(cubin.data, cubin.size, name, strlen(name)));
    free(cubin.data);
}

START_TEST(compiles)
{
    ad_kernel_plan_of(job_of(compiled[_i]), &plan);
    assert_compiles(_i % 2 ? OLDEST_GPU : HOPPER, "evaluate");
}
END_TEST

START_TEST(compiles_a_source_into_each_consumer)
{
    char consumer[128];
    const char *types = fused[_i].types;
    snprintf(consumer, sizeof consumer, "arrayd::%s<arrayd::Source%s%s>", fused[_i].name,
             types ? ", " : "", types ? types : "");
    ad_kernel_plan_of(job_of(fused[_i].text), &plan);
    plan.consumer = consumer;
    assert_compiles(_i % 2 ? OLDEST_GPU : HOPPER, fused[_i].name);
}
END_TEST

START_TEST(compiles_positions_lists_and_ranks)
{
    plan = (ad_kernel_plan){.pack = 2, .packs = 2, .wide = _i, .output_count = 3, .step_count = 6};
    for (int i = 0; i < 3; i++) {
        plan.steps[i] = (ad_step){.action = AD_DO_POSITION + i, .dtype = AD_INT64};
        plan.steps[3 + i] = (ad_step){AD_DO_STORE, AD_INT64, i, {i}};
    }
    assert_compiles(_i ? OLDEST_GPU : HOPPER, "evaluate");
}
END_TEST

START_TEST(a_compile_can_be_stopped)
{
    ad_kernel_plan_of(job_of("-f32"), &plan);
    ad_blob cubin;
    ad_error err;
    ck_assert(ad_compile_kernel(&plan, (ad_architecture){.capability = HOPPER}, &(ad_disk_cache){0},
                                &(ad_stop){true}, &cubin, &err) != AD_OK);
    assert_has(err.text, "CANCELLED");
}
END_TEST

START_TEST(compiles_every_operator)
{
    plan = (ad_kernel_plan){.pack = 1, .packs = 1, .input_count = 1, .output_count = 1};
    plan.steps[plan.step_count++] = (ad_step){.action = AD_DO_LOAD, .dtype = _i};
    for (int action = 0; action < AD_OPERATOR_COUNT; action++) {
        ad_dtype result = ad_actions[action].result;
        if (!ad_loops[action][_i])
            continue;
        int s = plan.step_count;
        plan.steps[s] =
            (ad_step){.action = action, .dtype = result == AD_DTYPE_COUNT ? (ad_dtype)_i : result};
        plan.steps[s + 1] = (ad_step){AD_DO_STORE, plan.steps[s].dtype, 0, {s}};
        plan.step_count += 2;
    }
    assert_compiles(HOPPER, "evaluate");
}
END_TEST

START_TEST(gives_ptx_if_asked_and_to_a_newer_gpu)
{
    ad_architecture architecture = {_i ? OLDEST_GPU : FUTURE_GPU, .as_ptx = _i};
    ad_kernel_plan_of(job_of("f32 * f32 + f32"), &plan);
    ad_blob ptx;
    ad_error err = {0};
    ad_status status =
        ad_compile_kernel(&plan, architecture, &(ad_disk_cache){0}, NULL, &ptx, &err);
    ck_assert_msg(status == AD_OK, "%s", err.text);
    ck_assert_uint_eq(strnlen(ptx.data, ptx.size), ptx.size - 1);
    ck_assert(strstr(ptx.data, ".entry evaluate"));
    ck_assert_int_eq(strstr(ptx.data, ".target sm_75") != NULL, _i);
    /* The driver may fuse only those that name no rounding. */
    ck_assert(strstr(ptx.data, "mul.rn.f32") && strstr(ptx.data, "add.rn.f32"));
    free(ptx.data);
}
END_TEST

START_TEST(reports_an_unknown_gpu)
{
    ad_kernel_plan_of(job_of("-f32"), &plan);
    ad_blob cubin;
    ad_error err;
    ck_assert_int_eq(ad_compile_kernel(&plan, (ad_architecture){.capability = 1},
                                       &(ad_disk_cache){0}, NULL, &cubin, &err),
                     AD_UNAVAILABLE);
    ck_assert_msg(strstr(err.text, "gpu-architecture"), "%s", err.text);
}
END_TEST

#endif

TEST_SUITE(expr_kernel)
{
    tcase_add_test(tests, a_new_value_needs_no_new_kernel);
    tcase_add_test(tests, only_structure_and_dtypes_decide_the_kernel);
    tcase_add_test(tests, the_text_stays_out_of_the_source);
    tcase_add_test(tests, light_kernels_take_wide_packs);
    tcase_add_loop_test(tests, divides_by_multiplying, 0, 2);
    tcase_add_loop_test(tests, the_interpreter_finds_each_operand, 0, 8);
    tcase_add_test(tests, the_interpreter_reuses_its_cells);
#ifdef AD_HAVE_NVRTC
    tcase_add_loop_test(tests, compiles_a_source_into_each_consumer, 0, AD_COUNT(fused));
    tcase_add_loop_test(tests, compiles_positions_lists_and_ranks, 0, 2);
    tcase_add_test(tests, a_compile_can_be_stopped);
    tcase_add_loop_test(tests, compiles, 0, AD_COUNT(compiled));
    tcase_add_loop_test(tests, compiles_every_operator, 0, AD_DTYPE_COUNT);
    tcase_add_loop_test(tests, gives_ptx_if_asked_and_to_a_newer_gpu, 0, 2);
    tcase_add_test(tests, reports_an_unknown_gpu);
#else
    skip_tests(AD_COUNT(compiled) + AD_COUNT(fused) + AD_DTYPE_COUNT + 6, "compiling with NVRTC",
               "this build has no CUDA");
#endif
}
