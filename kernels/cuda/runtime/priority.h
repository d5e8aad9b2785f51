/* Lets the tests see a CUDA stream's priority. */
#pragma once

#include "kernels/backend.h"

AD_BEGIN_C

/* Whether the kernel that was last queued goes ahead of other streams' large ones. */
bool ad_cuda_has_priority(ad_stream *);

AD_END_C
