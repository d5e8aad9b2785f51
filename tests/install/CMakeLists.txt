# A user's project, which scripts/test-install builds outside the checkout with argmin.c beside it.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(arrayd GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(arrayd)
else()
  find_package(arrayd 0.1 REQUIRED)
  find_package(arrayd REQUIRED) # as a second part of the project might
endif()

foreach(kind arrayd static)
  add_executable(with_${kind} argmin.c)
  target_link_libraries(with_${kind} PRIVATE arrayd::${kind})
endforeach()
