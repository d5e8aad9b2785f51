# libarrayd, as the targets arrayd::shared and arrayd::static. Each holds the little of proto/ that
# it needs, so that a program links one file.
add_library(arrayd_client_objects OBJECT
  lib/array.c lib/buffer.c lib/client.c lib/connect.c lib/credentials.c lib/failure.c
  lib/format.c lib/inbox.c lib/outbox.c lib/pipeline.c lib/request.c lib/shared.c
  lib/socket.c lib/tls.c lib/transfer.c lib/value.c)
target_include_directories(arrayd_client_objects PRIVATE include)
target_link_libraries(arrayd_client_objects PRIVATE arrayd_proto deps::msgpack deps::openssl_headers)
target_compile_options(arrayd_client_objects PRIVATE -fno-semantic-interposition)

foreach(kind shared static)
  string(TOUPPER ${kind} type)
  add_library(arrayd_${kind} ${type} $<TARGET_OBJECTS:arrayd_client_objects>
                                     $<TARGET_OBJECTS:arrayd_proto>)
  add_library(arrayd::${kind} ALIAS arrayd_${kind})
  set_target_properties(arrayd_${kind} PROPERTIES OUTPUT_NAME arrayd)
  target_include_directories(arrayd_${kind} PUBLIC include)
  target_link_libraries(arrayd_${kind} PRIVATE deps::msgpack Threads::Threads ${CMAKE_DL_LIBS})
endforeach()

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/lib/exports.map)
set_target_properties(arrayd_shared PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${exports})
target_link_options(arrayd_shared PRIVATE LINKER:--version-script=${exports})

foreach(folder npy cli examples)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
