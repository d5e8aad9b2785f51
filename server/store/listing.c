/* Pages of the names that a connection sees, in order. */
#include "store/store.h"

#include <stdlib.h>

static int compare_entries(const void *a, const void *b)
{
    return ad_text_compare(ad_entry_name(*(const ad_entry *const *)a),
                           ad_entry_name(*(const ad_entry *const *)b));
}

/* The first entries in order, in room for twice as many, so that a page costs no full sort. */
typedef struct {
    const ad_entry **entries;
    size_t count, limit;
    const ad_entry *cutoff; /* it and all later ones are off the page */
} page;

static void trim(page *found)
{
    qsort(found->entries, found->count, sizeof *found->entries, compare_entries);
    if (found->count > found->limit) {
        found->count = found->limit;
        found->cutoff = found->entries[found->limit];
    }
}

static void collect(const ad_table *table, const ad_listing *listing, page *found)
{
    for (const ad_entry *entry = NULL; (entry = ad_table_next(table, entry));) {
        ad_text name = ad_entry_name(entry);
        if (!ad_text_starts_with(name, listing->prefix) ||
            ad_text_compare(name, listing->after) <= 0 ||
            (found->cutoff && compare_entries(&entry, &found->cutoff) > 0))
            continue;
        found->entries[found->count++] = entry;
        if (found->count > 2 * found->limit)
            trim(found);
    }
}

ad_status ad_scope_list(ad_scope *scope, const ad_listing *listing, ad_error *err)
{
    ad_store *store = scope->store;
    pthread_mutex_lock(&store->lock);
    size_t total = store->shared.count + scope->own.count;
    page found = {.limit = listing->limit < total ? listing->limit : total};
    size_t bytes = (2 * found.limit + 1) * sizeof *found.entries;
    found.entries = malloc(bytes);
    ad_status status = found.entries ? AD_OK : ad_fail_host_memory(err, bytes);
    if (found.entries) {
        collect(&store->shared, listing, &found);
        collect(&scope->own, listing, &found);
        trim(&found);
        listing->report(listing->context, found.entries, found.count);
    }
    pthread_mutex_unlock(&store->lock);
    free(found.entries);
    return status;
}
