/* Preloaded into a daemon, this makes its real GPU context fail, as a faulty kernel would, once the
 * file that ARRAYD_TEST_TRAP names exists. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char kernel[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                             ".visible .entry fail() { trap; }\n";

static void *spring(void *trigger)
{
    while (access(trigger, F_OK) != 0)
        usleep(2000);

    /* Declared here so that this builds without the toolkit. */
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    int (*retain)(void **, int) = dlsym(driver, "cuDevicePrimaryCtxRetain");
    int (*use)(void *) = dlsym(driver, "cuCtxSetCurrent");
    int (*load)(void **, const void *) = dlsym(driver, "cuModuleLoadData");
    int (*find)(void **, void *, const char *) = dlsym(driver, "cuModuleGetFunction");
    int (*launch)(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                  void *, void **, void **) = dlsym(driver, "cuLaunchKernel");

    void *context, *module, *function;
    if (retain(&context, 0) || use(context) || load(&module, kernel) ||
        find(&function, module, "fail") ||
        launch(function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL)) {
        fputs("the trap could not be launched\n", stderr);
        abort();
    }
    return NULL;
}

__attribute__((constructor)) static void set_trap(void)
{
    char *trigger = getenv("ARRAYD_TEST_TRAP");
    pthread_t thread;
    if (trigger && pthread_create(&thread, NULL, spring, trigger) == 0)
        pthread_detach(thread);
}
