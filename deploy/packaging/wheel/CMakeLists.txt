# What the wheel arrayd-server holds. arrayctl needs no launcher, so it starts without Python.
install(TARGETS arrayd DESTINATION arrayd_server)
install(TARGETS arrayctl DESTINATION ${SKBUILD_SCRIPTS_DIR})

set(licences ${SKBUILD_METADATA_DIR}/licenses)

# Sets `result` to the licence files of the Debian or RPM package that a library came from.
function(arrayd_find_licences library result)
  file(REAL_PATH ${library} library)
  execute_process(COMMAND dpkg-query --search ${library} OUTPUT_VARIABLE owner ERROR_QUIET)
  if(owner MATCHES "^([^:]+):")
    file(GLOB found /usr/share/doc/${CMAKE_MATCH_1}/copyright)
  else()
    execute_process(COMMAND rpm --query --licensefiles --file ${library}
                    OUTPUT_VARIABLE listing ERROR_QUIET)
    string(REGEX MATCHALL "/[^\n]+" paths "${listing}")
    list(FILTER paths INCLUDE REGEX "^/usr/share/")
    file(GLOB found ${paths} "")
  endif()
  set(${result} ${found} PARENT_SCOPE)
endfunction()

# arrayd_install_licences(<name> <library> [<pattern of its licence, if it is in no package>...])
# They come from this system, and so are those of the versions that are linked in.
function(arrayd_install_licences name library)
  arrayd_find_licences(${library} files)
  if(NOT files AND ARGN)
    file(GLOB files ${ARGN})
  endif()
  if(NOT files)
    set(severity WARNING)
    if(ARRAYD_RELEASE)
      set(severity FATAL_ERROR)
    endif()
    message(${severity} "No licence was found for ${library}, so the wheel must not be passed on")
  endif()
  foreach(file IN LISTS files)
    file(REAL_PATH ${file} file)
    install(FILES ${file} DESTINATION ${licences}/${name})
  endforeach()
endfunction()

get_property(names GLOBAL PROPERTY ARRAYD_STATIC_DEPENDENCIES)
foreach(name IN LISTS names)
  arrayd_install_licences(${name} ${arrayd_${name}_ARCHIVE})
endforeach()
arrayd_install_licences(openssl ${OPENSSL_SSL_LIBRARY})

if(ARRAYD_HAVE_CUDA)
  set(toolkit ${CUDAToolkit_BIN_DIR}/..)
  get_target_property(runtime CUDA::cudart_static IMPORTED_LOCATION)
  arrayd_install_licences(cuda ${runtime} ${toolkit}/EULA.txt ${toolkit}/LICENSE
                          ${toolkit}/*/nvidia_cuda_runtime-*.dist-info/licenses/*)

  # These are only headers, and state their licences in a first comment.
  foreach(header cub/version.cuh thrust/version.h cuda/std/version)
    find_file(path ${header} PATHS ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES cccl
              NO_DEFAULT_PATH NO_CACHE REQUIRED)
    file(READ ${path} text)
    string(REGEX REPLACE "\n\n.*" "\n" notice "${text}")
    string(APPEND notices "${header}:\n${notice}\n")
    unset(path)
  endforeach()
  file(WRITE ${licences}/cccl/NOTICE "${notices}")
endif()
