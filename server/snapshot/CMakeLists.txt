arrayd_dependency(xxhash MODULES libxxhash ARCHIVES libxxhash)
arrayd_layer(snapshot
  SOURCES manifest.c
  DEPENDS arrayd_log arrayd_snapshot_schema arrayd_store deps::xxhash)
