# Compilers, their flags, and where the results go.

# A parent project makes these choices itself.
if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_compile_definitions(_GNU_SOURCE)
set(warnings -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla)
if(ARRAYD_WERROR)
  list(APPEND warnings -Werror)
endif()
# No fused multiply-add: both back ends must round each operator alike.
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${warnings};-ffp-contract=off>")

if(ARRAYD_SANITIZE)
  set(sanitize -fsanitize=${ARRAYD_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_options("$<$<COMPILE_LANGUAGE:C>:${sanitize}>")
  add_link_options(${sanitize})
  # GCC's way of saying so, which older Clangs lack.
  foreach(kind ADDRESS THREAD)
    string(TOLOWER ${kind} name)
    if(ARRAYD_SANITIZE MATCHES ${name} AND CMAKE_C_COMPILER_ID STREQUAL "Clang")
      add_compile_definitions($<$<COMPILE_LANGUAGE:C>:__SANITIZE_${kind}__=1>)
    endif()
  endforeach()
endif()

if(ARRAYD_FUZZ)
  if(NOT CMAKE_C_COMPILER_ID STREQUAL "Clang")
    message(FATAL_ERROR "ARRAYD_FUZZ needs Clang; set CMAKE_C_COMPILER")
  endif()
  add_compile_options("$<$<COMPILE_LANGUAGE:C>:-fsanitize=fuzzer-no-link>")
endif()
