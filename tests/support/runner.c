#include "support/runner.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_SUITES = 128,
    TIMEOUT_SECONDS = 120, /* only to end a hang; sanitizers on a busy machine are slow */
};

static struct {
    const char *name;
    void (*add_tests)(TCase *);
} suites[MAX_SUITES];
static int suite_count, skipped, other_failures;

void register_suite(const char *name, void (*add_tests)(TCase *))
{
    if (suite_count == MAX_SUITES)
        abort();
    suites[suite_count].name = name;
    suites[suite_count++].add_tests = add_tests;
}

void skip_tests(int count, const char *what, const char *why)
{
    printf("SKIPPED %s (%d tests): %s\n", what, count, why);
    skipped += count;
}

void fail_run(const char *why)
{
    printf("FAILED: %s\n", why);
    fflush(stdout);
    other_failures++;
}

uint64_t test_seed(void)
{
    const char *text = getenv("ARRAYD_TEST_SEED");
    return text ? strtoull(text, NULL, 0) : 0;
}

int count_of(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

int main(void)
{
    SRunner *runner = srunner_create(NULL);
    for (int i = 0; i < suite_count; i++) {
        Suite *suite = suite_create(suites[i].name);
        TCase *tests = tcase_create(suites[i].name);
        tcase_set_timeout(tests, TIMEOUT_SECONDS);
        suites[i].add_tests(tests);
        suite_add_tcase(suite, tests);
        srunner_add_suite(runner, suite);
    }
    fflush(stdout);
    srunner_run_all(runner, CK_ENV);

    int ran = srunner_ntests_run(runner);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    printf("%d passed, %d failed, %d skipped\n", ran - failed, failed + other_failures, skipped);
    return failed + other_failures == 0 && ran + skipped > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
