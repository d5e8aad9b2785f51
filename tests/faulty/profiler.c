/* A profiler for NVTX_INJECTION64_PATH to name. It prints each range to stderr as it ends. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <inttypes.h>
#include <stdio.h>

enum { DEEPEST = 8 };

static _Thread_local nvtxEventAttributes_t open_ranges[DEEPEST];
static _Thread_local int depth;

static nvtxDomainHandle_t create_domain(const char *name)
{
    return (nvtxDomainHandle_t)name;
}

static int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *range)
{
    (void)domain;
    open_ranges[depth] = *range;
    return depth++;
}

static int pop(nvtxDomainHandle_t domain)
{
    const nvtxEventAttributes_t *range = &open_ranges[--depth];
    fprintf(stderr, "range %s:%s payload=%" PRIu64 " depth=%d\n", (const char *)domain,
            range->message.ascii, range->payload.ullValue, depth);
    return depth;
}

__attribute__((visibility("default"))) int
InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable slots;
    unsigned count;
    if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &slots, &count))
        return 0;
    *slots[NVTX_CBID_CORE2_DomainCreateA] = (NvtxFunctionPointer)create_domain;
    *slots[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)push;
    *slots[NVTX_CBID_CORE2_DomainRangePop] = (NvtxFunctionPointer)pop;
    return 1;
}
