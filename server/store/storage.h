/* Reference-counted memory of the back end, the arrays that view it, and what is known of it.
 *
 * A reference may be dropped only when the work that its holder queued is complete, unless it is
 * the last: then the memory is released in the order of the stream. */
#pragma once

#include "kernels/stream.h"
#include "proto/shape.h"
#include "store/quotas/account.h"

typedef struct ad_storage ad_storage;

enum { AD_KEPT_PLANS = 3 }; /* items of different widths are cut differently */

typedef enum {
    AD_OFFSETS_METADATA,
    AD_PARENTS_METADATA,
    AD_INDEX_METADATA,
    AD_FIRST_PLAN_METADATA,
    AD_METADATA_KINDS = AD_FIRST_PLAN_METADATA + AD_KEPT_PLANS
} ad_metadata_kind;

/* What a request learned about the items, kept until they are written. It never changes. */
typedef struct {
    int64_t first, last; /* offsets: they are valid, and these are their ends */
    int64_t groups;      /* parents: what they were examined for */
    int64_t extent;      /* an index: every item lies in an axis of this length */
    int64_t plan_key;
    /* Offsets: their int64 copy, unless they are int64. Parents: their runs, if they are sorted.
     * A plan: itself. */
    ad_storage *derived;
    ad_account *payer; /* whoever `derived` was made for; ad_storage_cache_metadata sets it */
} ad_metadata;

/* A user who is charged for a storage: for its names, or for making it if it never had one. */
typedef struct ad_quota_charge {
    struct ad_quota_charge *next;
    ad_account *account; /* NULL if it is vacant */
    size_t names;
} ad_quota_charge;

struct ad_storage {
    atomic_long references;
    void *data; /* NULL if there are no bytes */
    size_t bytes;
    ad_budget *budget;
    uint64_t saved_as;    /* its id in a snapshot; 0 if it was written since, or never saved */
    uint64_t exported_as; /* likewise, what its exports know it by; under their lock */
    ad_quota_charge charge;
    _Atomic(struct ad_cached_metadata *) metadata[AD_METADATA_KINDS];
    atomic_bool has_payers; /* some of its metadata has had a payer */
};

/* All the views of one storage have the same dtype and items. Copying one takes no reference. */
typedef struct {
    ad_storage *storage; /* NULL for an array that lasts only as long as its request */
    void *data;
    int64_t length;
    ad_dtype dtype;
    ad_shape shape;
} ad_array;

/* Uninitialised, with one reference. It fails into stream->error. */
AD_MUST_CHECK ad_status ad_storage_create(ad_account *, ad_budget *, ad_stream *, size_t bytes,
                                          ad_storage **);

/* A user's first name for a storage is charged to their quota, and the last is refunded. Both do
 * nothing if the storage or the account is NULL. */
AD_MUST_CHECK ad_status ad_storage_charge_name(ad_storage *, ad_account *, ad_error *);
void ad_storage_refund_name(ad_storage *, ad_account *);

/* For ad_storage_release, once there are no references. */
void ad_storage_end_charges(ad_storage *);

static inline void ad_storage_retain(ad_storage *storage)
{
    atomic_fetch_add_explicit(&storage->references, 1, memory_order_relaxed);
}

/* Accepts NULL. */
void ad_storage_release(ad_storage *, ad_stream *);

static inline long ad_storage_references(const ad_storage *storage)
{
    return atomic_load_explicit(&storage->references, memory_order_acquire);
}

/* False if nothing is known, or the storage is NULL. If the metadata has a payer, the caller gets a
 * reference to metadata->derived; otherwise that lasts as long as the caller's to the storage. */
bool ad_storage_find_metadata(const ad_storage *, ad_metadata_kind, ad_metadata *);

/* Publishes metadata, unless some of its kind is known. The work behind it must be complete, or
 * the storage out of other threads' reach. It takes its own reference to metadata->derived. */
void ad_storage_cache_metadata(ad_storage *, ad_metadata_kind, const ad_metadata *);

/* Only for storage that no other thread can reach. */
void ad_storage_drop_metadata(ad_storage *, ad_stream *);

/* Gives up all the metadata that the account pays for, even those of arrays in use. */
void ad_account_drop_metadata(ad_account *, ad_stream *);

/* The size of `length` items, or INT64_MAX if that is too large to count. */
static inline size_t ad_bytes_of(int64_t length, ad_dtype dtype)
{
    int64_t bytes;
    return __builtin_mul_overflow(length, ad_dtype_width(dtype), &bytes) ? INT64_MAX : bytes;
}

static inline size_t ad_array_bytes(const ad_array *array)
{
    return ad_bytes_of(array->length, array->dtype);
}

static inline ad_span ad_array_span(const ad_array *array)
{
    return (ad_span){array->data, array->length, array->dtype};
}
