#include "kernels/cuda/jit/eval_compiler.h"

#include "kernels/expr/codegen/compile_counts.h"
#include "proto/support/clock.h"
#include "proto/support/hash.h"

#include "kernels/cuda/jit/nvrtc_library.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char architecture[48];
    bool makes_ptx;
    const char *options[8];
    int option_count;
    const char *kernel; /* the instance of a template to compile, if any */
    const ad_stop *stop;
} compiler;

static const struct {
    const char *name, *text;
} headers[] = {
#include "embedded_headers.inc"
};

enum { HEADER_COUNT = AD_COUNT(headers) };

/* The newest architecture that NVRTC knows and that is no newer than the GPU, or else the GPU's. */
static int nearest_target(int capability)
{
    int known[256], count = 0, nearest = 0;
    if (ad_nvrtc.GetNumSupportedArchs(&count) != NVRTC_SUCCESS || count > (int)AD_COUNT(known) ||
        ad_nvrtc.GetSupportedArchs(known) != NVRTC_SUCCESS)
        return capability;
    for (int i = 0; i < count; i++) {
        if (known[i] <= capability && known[i] > nearest)
            nearest = known[i];
    }
    return nearest ? nearest : capability;
}

static void configure(compiler *c, ad_architecture wanted)
{
    /* Each operator rounds on its own and as IEEE 754 says, like the CPU back end's. */
    *c = (compiler){.options = {c->architecture, "--std=c++17",
                                "--device-as-default-execution-space", "--fmad=false",
                                "--prec-div=true", "--prec-sqrt=true", "--ftz=false"}};
    while (c->options[c->option_count])
        c->option_count++;

    int target = nearest_target(wanted.capability);
    c->makes_ptx = wanted.as_ptx || target != wanted.capability;
    snprintf(c->architecture, sizeof c->architecture, "--gpu-architecture=%s_%d",
             c->makes_ptx ? "compute" : "sm", target);

    /* Since 12.9, NVRTC would keep a second copy of each kernel in the user's home. */
    int major = 0, minor = 0;
    ad_nvrtc.Version(&major, &minor);
    if (major * 100 + minor >= 1209)
        c->options[c->option_count++] = "--no-cache";
}

static ad_status explain(nvrtcResult result, nvrtcProgram program, ad_error *err)
{
    size_t size = 0;
    char *log = program && ad_nvrtc.GetProgramLogSize(program, &size) == NVRTC_SUCCESS
                    ? calloc(size + 1, 1)
                    : NULL;
    if (log)
        ad_nvrtc.GetProgramLog(program, log);
    ad_status code = result == NVRTC_ERROR_OUT_OF_MEMORY ? AD_OUT_OF_MEMORY : AD_UNAVAILABLE;
    ad_error_set(err, code, "expr could not be compiled for the GPU: %s %s",
                 ad_nvrtc.GetErrorString(result), log ? log : "");
    free(log);
    return code;
}

static nvrtcResult take_image(const compiler *c, nvrtcProgram program, ad_blob *image)
{
    nvrtcResult result =
        (c->makes_ptx ? ad_nvrtc.GetPTXSize : ad_nvrtc.GetCUBINSize)(program, &image->size);
    if (result != NVRTC_SUCCESS)
        return result;
    image->data = malloc(image->size);
    if (!image->data)
        return NVRTC_ERROR_OUT_OF_MEMORY;
    result = (c->makes_ptx ? ad_nvrtc.GetPTX : ad_nvrtc.GetCUBIN)(program, image->data);
    if (result != NVRTC_SUCCESS) {
        free(image->data);
        image->data = NULL;
    }
    return result;
}

static int is_stopped(void *stop, void *unused)
{
    (void)unused;
    return __atomic_load_n(&((const ad_stop *)stop)->is_set, __ATOMIC_RELAXED);
}

static nvrtcResult create_program(const char *source, nvrtcProgram *program)
{
    const char *names[HEADER_COUNT], *texts[HEADER_COUNT];
    for (int i = 0; i < HEADER_COUNT; i++) {
        names[i] = headers[i].name;
        texts[i] = headers[i].text;
    }
    return ad_nvrtc.CreateProgram(program, source, "eval.cu", HEADER_COUNT, texts, names);
}

static ad_status compile(const compiler *c, const char *source, ad_blob *image, ad_error *err)
{
    nvrtcProgram program = NULL;
    nvrtcResult result = create_program(source, &program);
    if (result == NVRTC_SUCCESS && c->kernel)
        result = ad_nvrtc.AddNameExpression(program, c->kernel);
    if (result == NVRTC_SUCCESS && c->stop)
        result = ad_nvrtc.SetFlowCallback(program, is_stopped, (void *)c->stop);
    if (result == NVRTC_SUCCESS)
        result = ad_nvrtc.CompileProgram(program, c->option_count, c->options);
    if (result == NVRTC_SUCCESS)
        result = take_image(c, program, image);
    ad_status status = result == NVRTC_SUCCESS ? AD_OK : explain(result, program, err);
    if (program)
        ad_nvrtc.DestroyProgram(&program);
    return status;
}

/* nvrtcVersion leaves out the patch release, and so may the library's file name. The comment at the
 * top of any PTX has it, as in "V13.0.88", so this compiles an empty program, once. */
static ad_status full_version(const compiler *c, const char **version, ad_error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static char *banner;
    compiler to_ptx = *c;
    to_ptx.makes_ptx = true;
    ad_blob ptx = {0};

    pthread_mutex_lock(&lock);
    ad_status status = banner ? AD_OK : compile(&to_ptx, "", &ptx, err);
    if (ptx.data) {
        banner = ptx.data;
        char *first_directive = strstr(banner, "\n.");
        if (first_directive)
            *first_directive = '\0';
    }
    *version = banner;
    pthread_mutex_unlock(&lock);
    return status;
}

/* All that decides the image. NULL if memory ran out. */
static char *key_of(const compiler *c, const char *version, const char *source)
{
    char options[512] = "", *key;
    for (int i = 0, used = 0; i < c->option_count; i++)
        used += snprintf(options + used, sizeof options - used, " %s", c->options[i]);
    uint64_t hash = 0;
    for (int i = 0; i < HEADER_COUNT; i++)
        hash = ad_hash_word(hash, ad_hash_bytes(headers[i].text, strlen(headers[i].text)));
    int length = asprintf(&key, "%s%s\nheaders %016" PRIx64 "\n%s\n%s", version, options, hash,
                          c->kernel ? c->kernel : "", source);
    return length < 0 ? NULL : key;
}

ad_status ad_compile_kernel(const ad_kernel_plan *plan, ad_architecture architecture,
                            const ad_disk_cache *disk, const ad_stop *stop, ad_blob *image,
                            ad_error *err)
{
    AD_TRY(ad_nvrtc_load(err));
    compiler c;
    configure(&c, architecture);
    const char *version;
    AD_TRY(full_version(&c, &version, err));
    c.kernel = plan->consumer;
    c.stop = stop;
    char *source = ad_kernel_source(plan);
    char *key = source ? key_of(&c, version, source) : NULL;

    ad_status status = AD_OK;
    if (!key) {
        status = ad_fail(err, AD_OUT_OF_MEMORY, "the host has no memory to compile expr");
    } else if (ad_disk_cache_read(disk, key, image)) {
        ad_compiles.disk_hits++;
    } else {
        int64_t began_ns = ad_now_ns();
        status = compile(&c, source, image, err);
        ad_compiles.misses++;
        ad_compiles.compile_ns += ad_now_ns() - began_ns;
        if (status == AD_OK)
            ad_disk_cache_write(disk, key, *image);
    }
    free(key);
    free(source);
    return status;
}
