#include "store/store.h"

#include <stdlib.h>

void ad_store_init(ad_store *store, size_t memory_limit)
{
    *store = (ad_store){.memory = {.limit = memory_limit},
                        .max_names = SIZE_MAX,
                        .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                        .turn_ended = PTHREAD_COND_INITIALIZER};
}

static void set_owner(ad_entry *entry, ad_account *owner)
{
    if (entry->owner == owner)
        return;
    if (entry->owner)
        entry->owner->names--;
    if (owner)
        owner->names++;
    entry->owner = owner;
}

static void clear(ad_store *store, ad_table *table, ad_stream *stream)
{
    for (ad_entry *entry = NULL; (entry = ad_table_next(table, entry));) {
        ad_storage_unhold(entry->array.storage, entry->owner);
        set_owner(entry, NULL);
        ad_storage_release(entry->array.storage, stream);
    }
    store->names -= table->count;
    ad_table_clear(table);
}

void ad_store_clear(ad_store *store, ad_stream *stream)
{
    clear(store, &store->shared, stream);
    for (ad_account *account; (account = store->accounts); free(account))
        store->accounts = account->next;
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

/* Under the lock, if the claim publishes. */
static ad_status check_rights(const ad_claim *claim)
{
    ad_identity user = claim->scope->user;
    ad_error *err = &claim->stream->error;
    if (ad_identity_role(user) == AD_ADMIN)
        return AD_OK;
    if (!ad_claim_publishes(claim))
        return ad_identity_check(user, AD_READER, "bind names", err);
    AD_TRY(ad_identity_check(user, AD_WRITER, "bind or free a shared name", err));
    for (size_t i = 0; i < claim->target_count; i++) {
        const ad_entry *entry = find_shared(claim, claim->targets[i].name);
        if (entry && entry->owner != user.account) {
            return ad_fail(err, AD_DENIED, "'%.*s' belongs to %s, not to %s",
                           AD_TEXT_ARGS(ad_entry_name(entry)),
                           entry->owner ? entry->owner->name : "the admins", user.account->name);
        }
    }
    return AD_OK;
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

/* So that a request that is bound to be denied does no work, and holds up no owner's turn. */
static ad_status check_rights_early(const ad_claim *claim)
{
    if (!claim->scope->user.account || !ad_claim_publishes(claim))
        return AD_OK;
    pthread_mutex_lock(&claim->scope->store->lock);
    ad_status status = check_rights(claim);
    pthread_mutex_unlock(&claim->scope->store->lock);
    return status;
}

ad_status ad_claim_begin(ad_claim *claim)
{
    AD_TRY(check_rights_early(claim));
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

/* Another user's array is copied instead, as its charge would have to move after the write. */
static bool may_write(const ad_claim *claim, const ad_entry *entry, const ad_storage *storage,
                      long own)
{
    const ad_account *account = claim->scope->user.account;
    return entry && entry->array.storage == storage && ad_storage_references(storage) == own + 1 &&
           (!account || entry->owner == account) && check_rights(claim) == AD_OK;
}

bool ad_claim_seize(ad_claim *claim, ad_text name, const ad_storage *storage, long own)
{
    if (!ad_name_is_shared(name))
        return claim->seized = may_write(claim, find(claim, name), storage, own);

    pthread_mutex_lock(&claim->scope->store->lock);
    ad_entry *entry = find(claim, name);
    claim->seized = may_write(claim, entry, storage, own) && entry->turn == claim;
    if (claim->seized)
        entry->being_written = true;
    pthread_mutex_unlock(&claim->scope->store->lock);
    return claim->seized;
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

static ad_status add_entry(ad_claim *claim, ad_text name)
{
    ad_store *store = claim->scope->store;
    ad_account *account = claim->scope->user.account;
    ad_table *table = table_for(claim, name);
    ad_entry *entry = ad_table_add(table, name);
    if (!entry)
        return ad_fail_host_memory(&claim->stream->error, sizeof *entry);
    store->names++;
    entry->owner = account;
    if ((account ? ++account->names : table->count) <= store->max_names)
        return AD_OK;
    const char *holder = ad_name_is_shared(name) ? "the shared store" : "this connection";
    return ad_fail(&claim->stream->error, AD_LIMIT,
                   "%s may have %zu names, and '%.*s' would be one more; free some",
                   account ? account->name : holder, store->max_names, AD_TEXT_ARGS(name));
}

static ad_status add_missing_entries(ad_claim *claim)
{
    for (size_t i = 0; i < claim->target_count; i++) {
        if (claim->targets[i].array.storage && !find(claim, claim->targets[i].name))
            AD_TRY(add_entry(claim, claim->targets[i].name));
    }
    return AD_OK;
}

static ad_status hold_arrays(ad_claim *claim)
{
    ad_account *account = claim->scope->user.account;
    for (size_t i = 0; account && i < claim->target_count; i++) {
        if (ad_storage_hold(claim->targets[i].array.storage, account, &claim->stream->error)) {
            while (i > 0)
                ad_storage_unhold(claim->targets[--i].array.storage, account);
            return claim->stream->error.code;
        }
    }
    return AD_OK;
}

static size_t bytes_held(const ad_array *array)
{
    return array->storage ? array->storage->bytes : 0;
}

static void swap_arrays(ad_claim *claim)
{
    for (size_t i = 0; i < claim->target_count; i++) {
        ad_entry *entry = find(claim, claim->targets[i].name);
        if (entry) {
            ad_array former = entry->array;
            ad_storage_unhold(former.storage, entry->owner);
            set_owner(entry, claim->scope->user.account);
            entry->array = claim->targets[i].array;
            claim->targets[i].array = former;
            if (!ad_name_is_shared(claim->targets[i].name))
                claim->scope->own_bytes += bytes_held(&entry->array) - bytes_held(&former);
        }
    }
}

static void remove_blank_entries(ad_claim *claim)
{
    for (size_t i = 0; i < claim->target_count; i++) {
        ad_text name = claim->targets[i].name;
        ad_entry *entry = find(claim, name);
        if (entry && !entry->array.storage) {
            set_owner(entry, NULL);
            ad_table_remove(table_for(claim, name), entry);
            claim->scope->store->names--;
        }
    }
}

static ad_status rebind(ad_claim *claim)
{
    if (!claim->seized) /* or else the change is made, and was allowed when it began */
        AD_TRY(check_rights(claim));
    AD_TRY(add_missing_entries(claim));
    AD_TRY(hold_arrays(claim));
    swap_arrays(claim);
    return AD_OK;
}

static bool try_commit(ad_claim *claim)
{
    if (!targets_are_free(claim))
        return false;
    claim->outcome = rebind(claim);
    remove_blank_entries(claim);
    return true;
}

ad_status ad_claim_commit(ad_claim *claim)
{
    if (ad_claim_publishes(claim))
        in_turn(claim, try_commit);
    else
        try_commit(claim);
    return claim->outcome;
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
    if (claim->seized)
        pthread_cond_broadcast(&store->turn_ended); /* for a capture */
    pthread_mutex_unlock(&store->lock);
}

/* Making room */

static void forget_unused(const ad_table *table, ad_stream *stream)
{
    for (ad_entry *entry = NULL; (entry = ad_table_next(table, entry));) {
        if (ad_storage_references(entry->array.storage) == 1)
            ad_storage_forget(entry->array.storage, stream);
    }
}

void ad_scope_forget(ad_scope *scope, ad_stream *stream)
{
    ad_store *store = scope->store;
    if (ad_account_is_tighter(scope->user.account, &store->memory)) {
        ad_account_forget(scope->user.account, stream);
        return;
    }
    forget_unused(&scope->own, stream);
    pthread_mutex_lock(&store->lock);
    forget_unused(&store->shared, stream);
    ad_account *accounts = store->accounts;
    pthread_mutex_unlock(&store->lock);
    for (ad_account *account = accounts; account; account = account->next)
        ad_account_forget(account, stream);
}
