#include "store/storage.h"

#include <stdlib.h>

/* Kernels may read up to the next multiple of the alignment. */
static size_t padded(size_t bytes)
{
    return (bytes + AD_ALIGNMENT - 1) / AD_ALIGNMENT * AD_ALIGNMENT;
}

static ad_status allocate(ad_budget *budget, ad_stream *stream, size_t bytes, void **data)
{
    AD_TRY(ad_budget_charge(budget, bytes, &stream->error));
    ad_status status = stream->backend->runtime->allocate(stream, padded(bytes), data);
    if (status != AD_OK)
        ad_budget_refund(budget, bytes);
    if (status == AD_OUT_OF_MEMORY) {
        ad_error_set(&stream->error, status,
                     "the device has no room for %zu bytes, although the memory limit has "
                     "[needed=%zu available=%zu]",
                     bytes, bytes, ad_budget_available(budget));
    }
    return status;
}

ad_status ad_storage_create(ad_budget *budget, ad_stream *stream, size_t bytes,
                            ad_storage **created)
{
    ad_storage *storage = malloc(sizeof *storage);
    if (!storage)
        return ad_fail_host_memory(&stream->error, sizeof *storage);
    *storage = (ad_storage){.references = 1, .bytes = bytes, .budget = budget};

    ad_status status = bytes ? allocate(budget, stream, bytes, &storage->data) : AD_OK;
    if (status == AD_OK)
        *created = storage;
    else
        free(storage);
    return status;
}

void ad_storage_release(ad_storage *storage, ad_stream *stream)
{
    if (!storage || atomic_fetch_sub_explicit(&storage->references, 1, memory_order_acq_rel) > 1)
        return;
    ad_storage_forget(storage, stream);
    if (storage->bytes) {
        stream->backend->runtime->release(stream, storage->data, padded(storage->bytes));
        ad_budget_refund(storage->budget, storage->bytes);
    }
    free(storage);
}

void ad_storage_learn(ad_storage *storage, ad_fact_kind kind, const ad_fact *fact)
{
    ad_fact *copy = malloc(sizeof *copy);
    if (!copy)
        return;
    *copy = *fact;
    ad_fact *none = NULL;
    if (!atomic_compare_exchange_strong(&storage->facts[kind], &none, copy))
        free(copy);
    else if (fact->derived)
        ad_storage_retain(fact->derived);
}

void ad_storage_forget(ad_storage *storage, ad_stream *stream)
{
    for (int kind = 0; kind < AD_FACT_KINDS; kind++) {
        ad_fact *fact = atomic_load_explicit(&storage->facts[kind], memory_order_acquire);
        if (!fact)
            continue;
        atomic_store_explicit(&storage->facts[kind], NULL, memory_order_relaxed);
        ad_storage_release(fact->derived, stream);
        free(fact);
    }
}
