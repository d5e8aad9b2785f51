arrayd_dependency(check MODULES check ARCHIVES libcheck_pic libcheck OPTIONAL)
if(NOT TARGET deps::check)
  message(STATUS "arrayd: the tests are not built, because Check was not found")
  return()
endif()
if(ARRAYD_STATIC_DEPS AND subunit IN_LIST arrayd_check_LIBRARIES)
  target_link_libraries(deps::check INTERFACE -l:libsubunit.a)
endif()

# Each folder is one program, and each of its files registers its own suite.
function(arrayd_test_program folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
  add_executable(${folder}_tests support/runner.c ${sources})
  target_include_directories(${folder}_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${folder}_tests PRIVATE deps::check Threads::Threads m ${ARGN})
  add_test(NAME ${folder} COMMAND ${folder}_tests)
endfunction()

arrayd_test_program(unit arrayd_kernels arrayd_npy)

# These run the programs that lie beside them in bin/.
arrayd_test_program(e2e arrayd::static arrayd_proto arrayd_npy deps::msgpack)
target_sources(e2e_tests PRIVATE support/daemon.c support/process.c)
target_sources(e2e_tests PRIVATE support/certificates.c)
target_link_libraries(e2e_tests PRIVATE OpenSSL::SSL)
foreach(program arrayd arrayctl arrayd_examples)
  if(TARGET ${program})
    add_dependencies(e2e_tests ${program})
  endif()
endforeach()

target_link_libraries(unit_tests PRIVATE arrayd_cli arrayd_record)
target_compile_definitions(e2e_tests PRIVATE ARRAYD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(e2e_tests operations_doc)

# The daemon's own tests speak the protocol without the library.
foreach(program unit_tests e2e_tests)
  target_sources(${program} PRIVATE support/accounts.c support/http.c support/wire.c)
  target_link_libraries(${program} PRIVATE arrayd_token deps::jsonc)
endforeach()
target_link_libraries(unit_tests PRIVATE arrayd_config arrayd_monitor)

arrayd_test_program(soak arrayd::static arrayd_token deps::jsonc deps::msgpack OpenSSL::SSL)
target_sources(soak_tests PRIVATE support/accounts.c support/certificates.c support/daemon.c
                                  support/process.c support/wire.c)
add_dependencies(soak_tests arrayd)

add_subdirectory(fuzz)

# The daemon again, over a back end and a disk that fail on demand.
add_executable(faulty_arrayd faulty/faults.c unit/lazy_backend.c)
target_include_directories(faulty_arrayd PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(faulty_arrayd PRIVATE arrayd_main)
target_link_options(faulty_arrayd PRIVATE
  LINKER:--wrap=ad_cuda_open,--wrap=fsync,--wrap=renameat,--wrap=unlinkat)
add_dependencies(e2e_tests faulty_arrayd)
target_link_libraries(e2e_tests PRIVATE deps::xxhash)

# And again, with noise in all the memory that it hands out.
add_executable(poisoned_arrayd faulty/poison.c)
target_link_libraries(poisoned_arrayd PRIVATE arrayd_main)
target_link_options(poisoned_arrayd PRIVATE
  LINKER:--wrap=ad_storage_create,--wrap=ad_scratch,--wrap=ad_batch_mapped,--wrap=ad_write_gap)
add_dependencies(e2e_tests poisoned_arrayd)

# A profiler that prints the daemon's NVTX ranges.
if(TARGET deps::nvtx)
  add_library(test_profiler MODULE faulty/profiler.c)
  target_link_libraries(test_profiler PRIVATE deps::nvtx)
  set_target_properties(test_profiler PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  add_dependencies(e2e_tests test_profiler)
endif()

# A library that makes a real GPU's context fail.
add_library(gpu_trap MODULE faulty/gpu_trap.c)
target_link_libraries(gpu_trap PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(gpu_trap PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_dependencies(e2e_tests gpu_trap)
