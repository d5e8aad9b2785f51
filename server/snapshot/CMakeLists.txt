arrayd_dependency(xxhash MODULES libxxhash ARCHIVES libxxhash)
arrayd_layer(snapshot
  SOURCES directory.c manifest.c restore.c save.c snapshot.c
  DEPENDS arrayd_log arrayd_phase arrayd_snapshot_schema arrayd_store deps::xxhash)
