#include "store/capture.h"

#include <stdlib.h>

/* Under the lock. The names follow the items. */
static ad_status copy_entries(const ad_table *table, ad_captured **copied, ad_error *err)
{
    size_t bytes = 1 + table->count * sizeof(ad_captured);
    for (const ad_entry *entry = NULL; (entry = ad_table_next(table, entry));)
        bytes += entry->length;
    ad_captured *item = *copied = malloc(bytes);
    if (!item)
        return ad_fail_host_memory(err, bytes);

    char *name = (char *)(item + table->count);
    for (const ad_entry *entry = NULL; (entry = ad_table_next(table, entry));) {
        memcpy(name, entry->name, entry->length);
        *item++ = (ad_captured){
            {name, entry->length}, ad_entry_owner(entry), entry->array, entry->being_written};
        ad_storage_retain(entry->array.storage);
        name += entry->length;
    }
    return AD_OK;
}

/* The captured reference keeps any later write from being in place, so this ends. */
static void await_write(ad_store *store, const ad_captured *item)
{
    pthread_mutex_lock(&store->lock);
    for (const ad_entry *entry; (entry = ad_table_find(&store->shared, item->name)) &&
                                entry->being_written &&
                                entry->array.storage == item->array.storage;)
        pthread_cond_wait(&store->turn_ended, &store->lock);
    pthread_mutex_unlock(&store->lock);
}

static int compare_names(const void *a, const void *b)
{
    return ad_text_compare(((const ad_captured *)a)->name, ((const ad_captured *)b)->name);
}

ad_status ad_store_capture(ad_store *store, ad_captured **items, size_t *count, ad_error *err)
{
    pthread_mutex_lock(&store->lock);
    *count = store->shared.count;
    ad_status status = copy_entries(&store->shared, items, err);
    pthread_mutex_unlock(&store->lock);
    AD_TRY(status);

    qsort(*items, *count, sizeof **items, compare_names);
    for (size_t i = 0; i < *count; i++) {
        if ((*items)[i].was_being_written)
            await_write(store, &(*items)[i]);
    }
    return AD_OK;
}
