/* Stands in for kernels/cuda in a CPU-only build. */
#include "kernels/backend.h"

ad_status ad_cuda_open(const ad_backend_options *options, ad_backend **backend, ad_error *err)
{
    (void)options;
    (void)backend;
    return ad_fail(err, AD_UNAVAILABLE, "this is a CPU-only build, made without a CUDA toolkit");
}
