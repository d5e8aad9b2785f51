arrayd_dependency(jsonc MODULES json-c ARCHIVES libjson-c)

arrayd_layer(cli
  SOURCES arguments.c help.c json.c operation.c options.c ping.c print.c progress.c results.c
          session.c store.c syntax.c text.c token.c top.c top_view.c transfer.c values.c
          bench/answers.c bench/bench.c bench/config.c bench/data.c bench/lane.c bench/load.c
          bench/recording.c bench/replay.c bench/report.c bench/scenario.c bench/tally.c
          bench/workloads.c
  DEPENDS arrayd::static arrayd_npy arrayd_token arrayd_workload deps::jsonc Threads::Threads m)

add_executable(arrayctl main.c)
target_link_libraries(arrayctl PRIVATE arrayd_cli)

add_executable(operations_doc reference.c)
target_link_libraries(operations_doc PRIVATE arrayd_cli)
add_custom_target(operations-doc COMMAND operations_doc > ${PROJECT_SOURCE_DIR}/docs/operations.md)
