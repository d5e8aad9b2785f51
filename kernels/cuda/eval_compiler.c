#include "kernels/cuda/eval_compiler.h"

#include "kernels/expr/compile_counts.h"
#include "proto/clock.h"

#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    int major, minor; /* NVRTC's version */
    char architecture[32];
    const char *options[8];
    int option_count;
} compiler;

static void configure(compiler *c, int capability)
{
    /* Each operator rounds on its own and as IEEE 754 says, like the CPU back end's. */
    *c = (compiler){.options = {c->architecture, "--std=c++17",
                                "--device-as-default-execution-space", "--fmad=false",
                                "--prec-div=true", "--prec-sqrt=true", "--ftz=false"}};
    while (c->options[c->option_count])
        c->option_count++;
    snprintf(c->architecture, sizeof c->architecture, "--gpu-architecture=sm_%d", capability);

    /* Since 12.9, NVRTC would keep a second copy of each kernel in the user's home. */
    nvrtcVersion(&c->major, &c->minor);
    if (c->major * 100 + c->minor >= 1209)
        c->options[c->option_count++] = "--no-cache";
}

/* All that decides the cubin. NULL if memory ran out. */
static char *key_of(const compiler *c, const char *source)
{
    char settings[512], *key;
    int used = snprintf(settings, sizeof settings, "NVRTC %d.%d", c->major, c->minor);
    for (int i = 0; i < c->option_count; i++)
        used += snprintf(settings + used, sizeof settings - used, " %s", c->options[i]);
    return asprintf(&key, "%s\n%s", settings, source) < 0 ? NULL : key;
}

static ad_status explain(nvrtcResult result, nvrtcProgram program, ad_error *err)
{
    size_t size = 0;
    char *log = program && nvrtcGetProgramLogSize(program, &size) == NVRTC_SUCCESS
                    ? calloc(size + 1, 1)
                    : NULL;
    if (log)
        nvrtcGetProgramLog(program, log);
    ad_status code = result == NVRTC_ERROR_OUT_OF_MEMORY ? AD_OUT_OF_MEMORY : AD_UNAVAILABLE;
    ad_error_set(err, code, "expr could not be compiled for the GPU: %s %s",
                 nvrtcGetErrorString(result), log ? log : "");
    free(log);
    return code;
}

static nvrtcResult take_cubin(nvrtcProgram program, ad_blob *cubin)
{
    nvrtcResult result = nvrtcGetCUBINSize(program, &cubin->size);
    if (result != NVRTC_SUCCESS)
        return result;
    cubin->data = malloc(cubin->size);
    result = cubin->data ? nvrtcGetCUBIN(program, cubin->data) : NVRTC_ERROR_OUT_OF_MEMORY;
    if (result != NVRTC_SUCCESS)
        free(cubin->data);
    return result;
}

static ad_status compile(const compiler *c, const char *source, ad_blob *cubin, ad_error *err)
{
    nvrtcProgram program = NULL;
    nvrtcResult result = nvrtcCreateProgram(&program, source, "eval.cu", 0, NULL, NULL);
    if (result == NVRTC_SUCCESS)
        result = nvrtcCompileProgram(program, c->option_count, c->options);
    if (result == NVRTC_SUCCESS)
        result = take_cubin(program, cubin);
    ad_status status = result == NVRTC_SUCCESS ? AD_OK : explain(result, program, err);
    if (program)
        nvrtcDestroyProgram(&program);
    return status;
}

ad_status ad_compile_kernel(const ad_kernel_plan *plan, int capability, const ad_disk_cache *disk,
                            ad_blob *cubin, ad_error *err)
{
    compiler c;
    configure(&c, capability);
    char *source = ad_kernel_source(plan);
    char *key = source ? key_of(&c, source) : NULL;

    ad_status status = AD_OK;
    if (!key) {
        status = ad_fail(err, AD_OUT_OF_MEMORY, "the host has no memory to compile expr");
    } else if (ad_disk_cache_read(disk, key, cubin)) {
        ad_compiles.disk_hits++;
    } else {
        int64_t began_ns = ad_now_ns();
        status = compile(&c, source, cubin, err);
        ad_compiles.misses++;
        ad_compiles.compile_ns += ad_now_ns() - began_ns;
        if (status == AD_OK)
            ad_disk_cache_write(disk, key, *cubin);
    }
    free(key);
    free(source);
    return status;
}
