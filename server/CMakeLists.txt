add_subdirectory(config)
add_subdirectory(log)
add_subdirectory(record)
add_subdirectory(store)
add_subdirectory(execution)
add_subdirectory(net)

add_executable(arrayd main.c)
target_link_libraries(arrayd PRIVATE arrayd_config arrayd_net)
