/* Opens and closes a snapshot, and keeps its current manifest. */
#include "proto/support/clock.h"
#include "store/snapshot/state.h"

#include <stdlib.h>

ad_status ad_snapshot_switch(ad_snapshot *snapshot, ad_manifest *manifest, ad_error *err)
{
    static char release[] = AD_VERSION;
    manifest->release = release;
    manifest->saved_unix_ns = ad_unix_ns();

    uint8_t *bytes;
    size_t size;
    AD_TRY(ad_manifest_write(manifest, &bytes, &size, err));
    /* Reading it back means that no manifest gives way to one that would not open. */
    ad_manifest *copy = NULL;
    ad_status status = ad_manifest_read(bytes, size, &copy, err);
    if (status == AD_OK)
        status = ad_directory_switch(&snapshot->directory, bytes, size, err);
    else
        ad_directory_blame(&snapshot->directory, &ad_manifest_name, err->text, err);
    free(bytes);
    if (status != AD_OK) {
        ad_manifest_free(copy);
        return err->code;
    }
    ad_manifest_free(snapshot->manifest);
    snapshot->manifest = copy;
    return ad_directory_sync(&snapshot->directory, err);
}

ad_snapshot_size ad_snapshot_measure(const ad_snapshot *snapshot)
{
    const ad_manifest *manifest = snapshot->manifest;
    ad_snapshot_size size = {.arrays = manifest->n_arrays};
    for (size_t i = 0; i < manifest->n_storages; i++) {
        if (__builtin_add_overflow(size.bytes, manifest->storages[i]->bytes, &size.bytes))
            size.bytes = SIZE_MAX;
    }
    return size;
}

/* A directory gets a manifest before its first data file. So data without one is not the leftover
 * of a killed save, but a snapshot that has lost it. */
static ad_status start_afresh(ad_snapshot *snapshot, ad_error *err)
{
    ad_directory *directory = &snapshot->directory;
    if (ad_directory_has_data(directory)) {
        ad_directory_blame(directory, &ad_manifest_name,
                           "is missing, although there are data files", err);
        return AD_IO;
    }
    ad_manifest empty = AD__SNAPSHOT_MANIFEST__INIT;
    ad_directory_sweep(directory, &empty, UINT64_MAX);
    return ad_snapshot_switch(snapshot, &empty, err);
}

static ad_status set_up(ad_snapshot *snapshot, const char *path, ad_stream *stream)
{
    ad_error *err = &stream->error;
    ad_directory *directory = &snapshot->directory;
    AD_TRY(ad_directory_open(directory, path, err));
    AD_TRY(snapshot->backend->runtime->allocate_mapped(snapshot->backend, AD_STAGING_BYTES,
                                                       &snapshot->staging, err));
    snapshot->checksum = XXH3_createState();
    if (!snapshot->checksum)
        return ad_fail(err, AD_OUT_OF_MEMORY, "the host has no memory for a checksum");
    if (ad_directory_size_of(directory, ad_manifest_name) == AD_NO_FILE)
        return start_afresh(snapshot, err);

    AD_TRY(ad_snapshot_restore(snapshot, stream));
    /* A killed save may have switched manifests without making that durable. */
    AD_TRY(ad_directory_sync(directory, err));
    ad_directory_sweep(directory, snapshot->manifest, 0);
    return AD_OK;
}

ad_status ad_snapshot_open(const char *path, ad_store *store, ad_stream *stream,
                           ad_snapshot **opened)
{
    ad_snapshot *snapshot = malloc(sizeof *snapshot);
    if (!snapshot)
        return ad_fail_host_memory(&stream->error, sizeof *snapshot);
    *snapshot = (ad_snapshot){.store = store,
                              .backend = stream->backend,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .next_id = 1};
    ad_status status = set_up(snapshot, path, stream);
    if (status == AD_OK)
        *opened = snapshot;
    else
        ad_snapshot_close(snapshot);
    return status;
}

void ad_snapshot_close(ad_snapshot *snapshot)
{
    if (!snapshot)
        return;
    if (snapshot->staging)
        snapshot->backend->runtime->release_mapped(snapshot->backend, snapshot->staging);
    XXH3_freeState(snapshot->checksum);
    ad_manifest_free(snapshot->manifest);
    ad_directory_close(&snapshot->directory);
    free(snapshot);
}
