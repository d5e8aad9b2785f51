arrayd_layer(proto SOURCES address.c dtype.c error.c frame.c ops.c shape.c)
target_compile_definitions(arrayd_proto PUBLIC AD_VERSION="${PROJECT_VERSION}")

# Recorded workloads are a library of their own, so that libarrayd does not need protobuf-c.
arrayd_dependency(protobufc MODULES libprotobuf-c ARCHIVES libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/workload.pb-c.c ${generated}/workload.pb-c.h
  COMMAND ${PROTOC_C} --c_out=${generated} workload.proto
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS workload.proto)
add_library(arrayd_workload STATIC workload.c ${generated}/workload.pb-c.c)
target_include_directories(arrayd_workload SYSTEM PUBLIC ${generated})
target_link_libraries(arrayd_workload PUBLIC arrayd_proto deps::msgpack deps::protobufc)
set_source_files_properties(${generated}/workload.pb-c.c PROPERTIES COMPILE_OPTIONS -w)
