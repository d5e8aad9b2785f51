/* Compiles generated kernels with NVRTC, which needs no GPU. */
#pragma once

#include "kernels/expr/codegen/disk_cache.h"
#include "kernels/expr/codegen/kernel_plan.h"
#include "proto/error.h"

AD_BEGIN_C

/* Once another thread sets this, atomically, a compile soon fails. */
typedef struct {
    bool is_set;
} ad_stop;

typedef struct {
    int capability; /* 90 for sm_90 */
    bool as_ptx;
} ad_architecture;

/* Gives a cubin; or, if asked or for a GPU that is newer than NVRTC, PTX that the driver compiles.
 * It comes from the disk cache if it is there, and is otherwise left there. The caller frees it.
 * It has one kernel. `stop` may be NULL. */
AD_MUST_CHECK ad_status ad_compile_kernel(const ad_kernel_plan *, ad_architecture,
                                          const ad_disk_cache *, const ad_stop *stop,
                                          ad_blob *image, ad_error *);

AD_END_C
