/* Compiles generated kernels with NVRTC, which needs no GPU. */
#pragma once

#include "kernels/expr/disk_cache.h"
#include "kernels/expr/kernel_plan.h"
#include "proto/error.h"

AD_BEGIN_C

/* Gives the cubin for sm_<capability>, from the disk cache if it is there, and otherwise leaves it
 * there. The caller frees it. */
AD_MUST_CHECK ad_status ad_compile_kernel(const ad_kernel_plan *, int capability,
                                          const ad_disk_cache *, ad_blob *cubin, ad_error *);

AD_END_C
