cmake_minimum_required(VERSION 3.22)
project(arrayd VERSION 0.1.0 LANGUAGES C)

set(ARRAYD_CUDA AUTO CACHE STRING "Build the CUDA back end: AUTO, ON or OFF")
set(ARRAYD_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")
option(ARRAYD_WERROR "Treat compiler warnings as errors" OFF)
option(ARRAYD_STATIC_DEPS "Link third-party libraries statically, for portable binaries" OFF)
option(ARRAYD_FUZZ "Build the fuzz targets with libFuzzer, which needs Clang" OFF)
option(ARRAYD_TESTS "Build the tests, if Check is installed" ON)

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

add_subdirectory(proto)
add_subdirectory(kernels)
add_subdirectory(server)
add_subdirectory(client)

if(ARRAYD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
