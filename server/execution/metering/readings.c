#include "execution/metering/readings.h"

#include "execution/session.h"

void ad_engine_read(ad_engine *engine, ad_readings *readings)
{
    ad_service *service = &engine->service;
    *readings = (ad_readings){
        .backend = service->backend,
        .flows = ad_meters_flows(&service->meters),
        .memory_used = service->store.memory.used,
        .memory_limit = service->store.memory.limit,
        .pinned_used = service->region_limits.pinned.used,
        .pinned_limit = service->region_limits.pinned.limit,
        .arrays = service->store.names,
        .connections = service->connections,
        .busy_workers = engine->serving,
        .has_state_dir = service->saves.are_possible,
        .saves = service->saves.tried,
        .failed_saves = service->saves.failed,
        .saved_at = service->saves.last_at,
    };
    ad_meters_sum(&service->meters, &readings->work);
    pthread_mutex_lock(&service->store.lock);
    readings->accounts = service->store.accounts;
    pthread_mutex_unlock(&service->store.lock);
}
