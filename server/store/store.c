#include "store/store.h"

#include <stdlib.h>

void ad_store_init(ad_store *store, size_t memory_limit)
{
    *store = (ad_store){.memory = {.limit = memory_limit},
                        .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                        .turn_ended = PTHREAD_COND_INITIALIZER};
}

static void clear(ad_store *store, ad_table *table, ad_stream *stream)
{
    for (ad_entry *entry = NULL; (entry = ad_table_next(table, entry));)
        ad_storage_release(entry->array.storage, stream);
    store->names -= table->count;
    ad_table_clear(table);
}

void ad_store_clear(ad_store *store, ad_stream *stream)
{
    clear(store, &store->shared, stream);
}

void ad_scope_clear(ad_scope *scope, ad_stream *stream)
{
    clear(scope->store, &scope->own, stream);
}

static ad_table *table_for(const ad_claim *claim, ad_text name)
{
    return ad_name_is_shared(name) ? &claim->scope->store->shared : &claim->scope->own;
}

static ad_entry *find(const ad_claim *claim, ad_text name)
{
    return ad_table_find(table_for(claim, name), name);
}

static ad_entry *find_shared(const ad_claim *claim, ad_text name)
{
    return ad_name_is_shared(name) ? find(claim, name) : NULL;
}

/* Beginning */

static void read_names(ad_claim *claim, bool shared)
{
    for (ad_reading *reading = claim->readings; reading; reading = reading->next) {
        if (ad_name_is_shared(reading->name) != shared)
            continue;
        const ad_entry *entry = find(claim, reading->name);
        if (entry) {
            *reading->array = entry->array;
            ad_storage_retain(entry->array.storage);
        }
    }
}

static bool targets_are_free(const ad_claim *claim)
{
    for (size_t i = 0; i < claim->target_count; i++) {
        const ad_entry *entry = find_shared(claim, claim->targets[i].name);
        if (entry && entry->turn && entry->turn != claim)
            return false;
    }
    return true;
}

/* A claim gets all its turns or none, and later waits only for claims that began after it (on a
 * name that did not exist then), so no two can wait for each other. */
static bool try_grant(ad_claim *claim)
{
    uint64_t attempt = ++claim->scope->store->attempts;
    for (const ad_reading *reading = claim->readings; reading; reading = reading->next) {
        ad_entry *entry = find_shared(claim, reading->name);
        if (entry && entry->being_written)
            return false;
        if (entry)
            entry->read_at = attempt;
    }

    bool updates = false;
    for (size_t i = 0; i < claim->target_count && !updates; i++) {
        const ad_entry *entry = find_shared(claim, claim->targets[i].name);
        updates = entry && entry->read_at == attempt;
    }
    if (updates && !targets_are_free(claim))
        return false;
    for (size_t i = 0; i < claim->target_count && updates; i++) {
        ad_entry *entry = find_shared(claim, claim->targets[i].name);
        if (entry)
            entry->turn = claim;
    }
    claim->has_turns = updates;
    read_names(claim, true);
    return true;
}

/* Takes a step under the lock. If it cannot be taken yet, whoever ends a turn takes it on the
 * claim's behalf, oldest first, so that a stream of updates starves nobody. */
static void in_turn(ad_claim *claim, bool (*try_step)(ad_claim *))
{
    ad_store *store = claim->scope->store;
    pthread_mutex_lock(&store->lock);
    if (!try_step(claim)) {
        ad_claim **last = &store->waiting;
        while (*last)
            last = &(*last)->next_waiting;
        *last = claim;
        claim->next_waiting = NULL;
        claim->awaited_step = try_step;

        pthread_mutex_unlock(&store->lock);
        ad_stream_stalling(claim->stream); /* may start a thread */
        pthread_mutex_lock(&store->lock);
        while (claim->awaited_step)
            pthread_cond_wait(&store->turn_ended, &store->lock);
    }
    pthread_mutex_unlock(&store->lock);
}

ad_status ad_claim_begin(ad_claim *claim)
{
    read_names(claim, false);
    const ad_reading *reading = claim->readings;
    while (reading && !ad_name_is_shared(reading->name))
        reading = reading->next;
    if (reading)
        in_turn(claim, try_grant);

    for (reading = claim->readings; reading; reading = reading->next) {
        if (!reading->array->storage) {
            return ad_fail(&claim->stream->error, AD_NOT_FOUND, "no array is named '%.*s'",
                           AD_TEXT_ARGS(reading->name));
        }
    }
    return AD_OK;
}

static bool is_sole_name(const ad_entry *entry, const ad_storage *storage, long own)
{
    return entry && entry->array.storage == storage && ad_storage_references(storage) == own + 1;
}

bool ad_claim_seize(ad_claim *claim, ad_text name, const ad_storage *storage, long own)
{
    if (!ad_name_is_shared(name))
        return is_sole_name(find(claim, name), storage, own);

    pthread_mutex_lock(&claim->scope->store->lock);
    ad_entry *entry = find(claim, name);
    bool seized = is_sole_name(entry, storage, own) && entry->turn == claim;
    if (seized)
        entry->being_written = true;
    pthread_mutex_unlock(&claim->scope->store->lock);
    return seized;
}

/* Committing */

bool ad_claim_publishes(const ad_claim *claim)
{
    for (size_t i = 0; i < claim->target_count; i++) {
        if (ad_name_is_shared(claim->targets[i].name))
            return true;
    }
    return false;
}

static bool add_missing_entries(ad_claim *claim)
{
    for (size_t i = 0; i < claim->target_count; i++) {
        ad_text name = claim->targets[i].name;
        if (!claim->targets[i].array.storage || find(claim, name))
            continue;
        if (!ad_table_add(table_for(claim, name), name))
            return false;
        claim->scope->store->names++;
    }
    return true;
}

static void swap_arrays(ad_claim *claim)
{
    for (size_t i = 0; i < claim->target_count; i++) {
        ad_entry *entry = find(claim, claim->targets[i].name);
        if (entry) {
            ad_array former = entry->array;
            entry->array = claim->targets[i].array;
            claim->targets[i].array = former;
        }
    }
}

static void remove_blank_entries(ad_claim *claim)
{
    for (size_t i = 0; i < claim->target_count; i++) {
        ad_text name = claim->targets[i].name;
        ad_entry *entry = find(claim, name);
        if (entry && !entry->array.storage) {
            ad_table_remove(table_for(claim, name), entry);
            claim->scope->store->names--;
        }
    }
}

static bool try_commit(ad_claim *claim)
{
    if (!targets_are_free(claim))
        return false;
    claim->committed = add_missing_entries(claim);
    if (claim->committed)
        swap_arrays(claim);
    remove_blank_entries(claim);
    return true;
}

ad_status ad_claim_commit(ad_claim *claim)
{
    if (ad_claim_publishes(claim))
        in_turn(claim, try_commit);
    else
        try_commit(claim);
    return claim->committed ? AD_OK : ad_fail_host_memory(&claim->stream->error, sizeof(ad_entry));
}

static void serve_waiting(ad_store *store)
{
    for (ad_claim **link = &store->waiting; *link;) {
        ad_claim *claim = *link;
        if (claim->awaited_step(claim)) {
            claim->awaited_step = NULL;
            *link = claim->next_waiting;
            pthread_cond_broadcast(&store->turn_ended);
        } else {
            link = &claim->next_waiting;
        }
    }
}

void ad_claim_end(ad_claim *claim)
{
    if (!claim->has_turns)
        return;
    ad_store *store = claim->scope->store;
    pthread_mutex_lock(&store->lock);
    for (size_t i = 0; i < claim->target_count; i++) {
        ad_entry *entry = find_shared(claim, claim->targets[i].name);
        if (entry && entry->turn == claim) {
            entry->turn = NULL;
            entry->being_written = false;
        }
    }
    claim->has_turns = false;
    serve_waiting(store);
    pthread_mutex_unlock(&store->lock);
}

/* Visiting */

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

static void forget_unused(const ad_table *table, ad_stream *stream)
{
    for (ad_entry *entry = NULL; (entry = ad_table_next(table, entry));) {
        if (ad_storage_references(entry->array.storage) == 1)
            ad_storage_forget(entry->array.storage, stream);
    }
}

void ad_scope_forget(ad_scope *scope, ad_stream *stream)
{
    forget_unused(&scope->own, stream);
    pthread_mutex_lock(&scope->store->lock);
    forget_unused(&scope->store->shared, stream);
    pthread_mutex_unlock(&scope->store->lock);
}
