#include "kernels/cuda/nvrtc_library.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>

#define LIBRARY "libnvrtc.so." AD_CUDA_MAJOR
#define USUAL_FOLDER "/usr/local/cuda/lib64/"

enum { FLAGS = RTLD_NOW | RTLD_LOCAL };

ad_nvrtc_functions ad_nvrtc;

static char why_missing[256];

static bool find_functions(void *library)
{
#define AD_FIND(name) (ad_nvrtc.name = dlsym(library, "nvrtc" #name)) &&
    return AD_NVRTC_FUNCTIONS(AD_FIND) true;
}

/* NVRTC opens this second library by its bare name, which finds it in NVRTC's own folder only if it
 * is loaded already. */
static bool load_builtins(void *library)
{
    int major = 0, minor = 0;
    char name[64], folder[PATH_MAX], path[sizeof folder + sizeof name];
    ad_nvrtc.Version(&major, &minor);
    snprintf(name, sizeof name, "libnvrtc-builtins.so.%d.%d", major, minor);
    if (dlinfo(library, RTLD_DI_ORIGIN, folder) != 0)
        return false;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return dlopen(path, FLAGS) || dlopen(name, FLAGS);
}

static void load(void)
{
    void *library = dlopen(LIBRARY, FLAGS);
    if (!library) {
        snprintf(why_missing, sizeof why_missing, "%s", dlerror());
        library = dlopen(USUAL_FOLDER LIBRARY, FLAGS);
    }
    if (library) {
        bool is_whole = find_functions(library) && load_builtins(library);
        snprintf(why_missing, sizeof why_missing, "%s", is_whole ? "" : dlerror());
    }
}

ad_status ad_nvrtc_load(ad_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!why_missing[0])
        return AD_OK;
    return ad_fail(err, AD_UNAVAILABLE,
                   "NVRTC " AD_CUDA_MAJOR " is missing (%s); install it, or add its folder to "
                   "LD_LIBRARY_PATH",
                   why_missing);
}
