/* Where NVRTC is looked for, and how its version keeps cached kernels apart. */
#include "support/runner.h"

#ifdef AD_HAVE_NVRTC

#include "kernels/cuda/jit/eval_compiler.h"
#include "kernels/cuda/jit/nvrtc_library.h"
#include "kernels/expr/codegen/compile_counts.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char root[32];
static int nvrtc_major, nvrtc_minor;

static void set_up(void)
{
    ck_assert(mkdtemp(memcpy(root, "/tmp/arrayd-XXXXXX", sizeof "/tmp/arrayd-XXXXXX")));
    ad_error err = {0};
    ck_assert_msg(ad_nvrtc_load(&err) == AD_OK, "%s", err.text);
    ad_nvrtc.Version(&nvrtc_major, &nvrtc_minor);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info;
    (void)kind;
    (void)place;
    return remove(path);
}

static void tear_down(void)
{
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void install(const char *folder, int major)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s/libnvrtc.so.%d", root, folder, major);
    for (char *slash = strchr(path + sizeof "/tmp", '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    ck_assert_int_eq(close(creat(path, S_IRUSR)), 0);
}

START_TEST(tries_the_default_toolkit_and_then_the_newest)
{
    static const char *const order[] = {"cuda/lib64", "cuda-13.10/lib64",
                                        "cuda-13.9/targets/x86_64-linux/lib", "cuda-13.0/lib64"};
    install("cuda-99.0/lib64", nvrtc_major + 1);
    int first = _i; /* each round has one toolkit fewer */
    for (int i = first; i < (int)AD_COUNT(order); i++)
        install(order[i], nvrtc_major);

    glob_t found = ad_nvrtc_find(root);
    ck_assert_uint_eq(found.gl_pathc, AD_COUNT(order) - first);
    for (size_t i = 0; i < found.gl_pathc; i++)
        ck_assert_msg(strstr(found.gl_pathv[i], order[first + i]), "%s", found.gl_pathv[i]);
    globfree(&found);
}
END_TEST

START_TEST(the_key_of_a_kernel_has_the_patch_release)
{
    static ad_kernel_plan plan = {
        .pack = 1,
        .packs = 1,
        .input_count = 1,
        .output_count = 1,
        .step_count = 2,
        .steps = {{.action = AD_DO_LOAD, .dtype = AD_INT32},
                  {.action = AD_DO_STORE, .dtype = AD_INT32}},
    };
    ad_blob image;
    ad_error err = {0};
    uint64_t hits = ad_compiles.disk_hits;
    for (int round = 0; round < 2; round++) {
        ad_status status = ad_compile_kernel(&plan, (ad_architecture){.capability = 90},
                                             &(ad_disk_cache){root, 1 << 20}, NULL, &image, &err);
        ck_assert_msg(status == AD_OK, "%s", err.text);
        free(image.data);
        ck_assert_uint_eq(ad_compiles.disk_hits, hits + round);
    }

    /* In the file, the key follows the image. */
    char pattern[64], key[512] = "", version[32];
    snprintf(pattern, sizeof pattern, "%s/*.kernel", root);
    glob_t files;
    ck_assert_int_eq(glob(pattern, 0, NULL, &files), 0);
    int fd = open(files.gl_pathv[0], O_RDONLY);
    ck_assert_int_gt(pread(fd, key, sizeof key - 1, (off_t)image.size), 0);
    close(fd);
    globfree(&files);
    snprintf(version, sizeof version, "V%d.%d.", nvrtc_major, nvrtc_minor);
    ck_assert_msg(strstr(key, version), "%s", key);
}
END_TEST

#endif

enum { SEARCH_ROUNDS = 5 };

TEST_SUITE(nvrtc)
{
#ifdef AD_HAVE_NVRTC
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, tries_the_default_toolkit_and_then_the_newest, 0, SEARCH_ROUNDS);
    tcase_add_test(tests, the_key_of_a_kernel_has_the_patch_release);
#else
    (void)tests;
    skip_tests(SEARCH_ROUNDS + 1, "finding NVRTC and its version", "this build has no CUDA");
#endif
}
