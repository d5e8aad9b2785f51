/* A storage's cached metadata, and whose quota it counts against.
 *
 * Metadata that a user pays for can be taken away at any moment, so that the holders of an array
 * cannot keep a charge on whoever once read it. The rest lasts until its storage is written. */
#include "store/storage.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct ad_cached_metadata {
    ad_metadata metadata;
    _Atomic(struct ad_cached_metadata *) *place;
    LIST_ENTRY(ad_cached_metadata) of_payer;
} cached_metadata;

/* For the accounts' lists, and the metadata of each storage that `has_payers`. */
static pthread_mutex_t lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;

static bool copy_out(const cached_metadata *known, ad_metadata *metadata)
{
    if (known)
        *metadata = known->metadata;
    if (known && metadata->payer)
        ad_storage_retain(metadata->derived);
    return known;
}

bool ad_storage_find_metadata(const ad_storage *storage, ad_metadata_kind kind,
                              ad_metadata *metadata)
{
    const cached_metadata *known = storage ? storage->metadata[kind] : NULL;
    if (!known || !storage->has_payers)
        return copy_out(known, metadata);
    pthread_mutex_lock(&lock);
    bool found = copy_out(storage->metadata[kind], metadata);
    pthread_mutex_unlock(&lock);
    return found;
}

static bool publish(cached_metadata *known)
{
    cached_metadata *none = NULL;
    if (!atomic_compare_exchange_strong(known->place, &none, known))
        return false;
    if (known->metadata.derived)
        ad_storage_retain(known->metadata.derived);
    return true;
}

static bool publish_with_payer(ad_storage *storage, cached_metadata *known)
{
    storage->has_payers = true;
    pthread_mutex_lock(&lock);
    bool published = publish(known);
    if (published)
        LIST_INSERT_HEAD(&known->metadata.payer->metadata, known, of_payer);
    pthread_mutex_unlock(&lock);
    return published;
}

void ad_storage_cache_metadata(ad_storage *storage, ad_metadata_kind kind,
                               const ad_metadata *metadata)
{
    cached_metadata *known = malloc(sizeof *known);
    if (!known)
        return;
    *known = (cached_metadata){.metadata = *metadata, .place = &storage->metadata[kind]};
    known->metadata.payer = metadata->derived ? metadata->derived->charge.account : NULL;
    if (!(known->metadata.payer ? publish_with_payer(storage, known) : publish(known)))
        free(known);
}

/* These two accept NULL. */

static cached_metadata *withdraw(cached_metadata *known)
{
    if (known && known->metadata.payer)
        LIST_REMOVE(known, of_payer);
    if (known)
        atomic_store_explicit(known->place, NULL, memory_order_release);
    return known;
}

static void discard(cached_metadata *known, ad_stream *stream)
{
    if (known)
        ad_storage_release(known->metadata.derived, stream);
    free(known);
}

void ad_storage_drop_metadata(ad_storage *storage, ad_stream *stream)
{
    for (int kind = 0; kind < AD_METADATA_KINDS; kind++) {
        if (!storage->metadata[kind])
            continue;
        bool locks = storage->has_payers;
        if (locks)
            pthread_mutex_lock(&lock);
        cached_metadata *known = withdraw(storage->metadata[kind]);
        if (locks)
            pthread_mutex_unlock(&lock);
        discard(known, stream);
    }
}

void ad_account_drop_metadata(ad_account *account, ad_stream *stream)
{
    pthread_mutex_lock(&lock);
    cached_metadata *first = LIST_FIRST(&account->metadata);
    LIST_INIT(&account->metadata);
    for (cached_metadata *known = first; known; known = LIST_NEXT(known, of_payer))
        atomic_store_explicit(known->place, NULL, memory_order_release);
    pthread_mutex_unlock(&lock);

    for (cached_metadata *known = first, *next; known; known = next) {
        next = LIST_NEXT(known, of_payer);
        discard(known, stream);
    }
}
