add_subdirectory(config)
add_subdirectory(log)
add_subdirectory(store)
add_subdirectory(execution)
add_subdirectory(net)

add_executable(arrayd_daemon main.c)
set_target_properties(arrayd_daemon PROPERTIES OUTPUT_NAME arrayd)
target_link_libraries(arrayd_daemon PRIVATE arrayd_config arrayd_net)
