find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# arrayd_dependency(<name> MODULES <pkg-config name>... ARCHIVES <static library>... [OPTIONAL])
# Defines deps::<name> from the first of MODULES that is installed.
function(arrayd_dependency name)
  cmake_parse_arguments(arg "OPTIONAL" "" "MODULES;ARCHIVES" ${ARGN})
  set(module arrayd_${name}) # its variables go in the cache, which a parent project shares
  pkg_search_module(${module} QUIET ${arg_MODULES})
  if(NOT ${module}_FOUND)
    if(arg_OPTIONAL)
      return()
    endif()
    message(FATAL_ERROR "${name} was not found; scripts/install-deps installs what arrayd needs")
  endif()

  add_library(deps::${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(deps::${name} INTERFACE ${${module}_INCLUDE_DIRS})
  if(ARRAYD_STATIC_DEPS)
    list(TRANSFORM arg_ARCHIVES APPEND .a)
    find_library(${module}_ARCHIVE NAMES ${arg_ARCHIVES} HINTS ${${module}_LIBRARY_DIRS} REQUIRED)
    target_link_libraries(deps::${name} INTERFACE ${${module}_ARCHIVE} ${CMAKE_DL_LIBS} m)
    set_property(GLOBAL APPEND PROPERTY ARRAYD_STATIC_DEPENDENCIES ${name})
  else()
    target_link_libraries(deps::${name} INTERFACE ${${module}_LINK_LIBRARIES})
  endif()
endfunction()

# msgpack-c 6 renamed its package and its library.
arrayd_dependency(msgpack MODULES msgpack-c msgpack ARCHIVES libmsgpack-c libmsgpackc)

# Only the wheel links OpenSSL statically; elsewhere the system's security updates reach it. Clients
# load it on first use, and so need only its headers.
find_package(OpenSSL 3 REQUIRED)
add_library(deps::openssl_headers INTERFACE IMPORTED)
target_include_directories(deps::openssl_headers INTERFACE ${OPENSSL_INCLUDE_DIR})
