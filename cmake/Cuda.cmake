# Finds the CUDA toolkit, and chooses the GPU architectures. Sets ARRAYD_HAVE_CUDA.

# Each architecture costs minutes, so build for one: this machine's GPU, or else Hopper.
function(arrayd_local_architecture result)
  execute_process(COMMAND nvidia-smi --id=0 --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE capability ERROR_QUIET)
  set(${result} 90 PARENT_SCOPE)
  if(capability MATCHES "^([0-9]+)\\.([0-9])")
    set(${result} ${CMAKE_MATCH_1}${CMAKE_MATCH_2} PARENT_SCOPE)
  endif()
endfunction()

# Machine code for sm_XY also runs on a later Y, so the oldest of each family serves all of it. The
# newest family also gets PTX, which the driver compiles for GPUs that are newer still.
function(arrayd_release_architectures result)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE listing
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[0-9]+" known "${listing}")
  list(SORT known COMPARE NATURAL)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    list(REMOVE_ITEM known 110) # only in Arm systems on a chip
  endif()

  set(chosen "")
  set(covered 6)
  foreach(architecture IN LISTS known)
    math(EXPR family "${architecture} / 10")
    if(architecture GREATER_EQUAL 75 AND family GREATER covered)
      list(APPEND chosen ${architecture})
      set(covered ${family})
    endif()
  endforeach()
  list(POP_BACK chosen newest)
  list(TRANSFORM chosen APPEND -real)
  set(${result} ${chosen} ${newest} PARENT_SCOPE)
endfunction()

set(ARRAYD_HAVE_CUDA OFF)
if(NOT ARRAYD_CUDA)
  message(STATUS "arrayd: CPU-only build, because ARRAYD_CUDA is OFF")
  return()
endif()

find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
if(NOT CMAKE_CUDA_COMPILER)
  if(NOT ARRAYD_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "ARRAYD_CUDA is ON, but nvcc was not found; set CMAKE_CUDA_COMPILER")
  elseif(ARRAYD_RELEASE)
    message(FATAL_ERROR "ARRAYD_RELEASE is ON, but nvcc was not found; set CMAKE_CUDA_COMPILER, "
                        "or ARRAYD_CUDA=OFF for a release without the GPU")
  endif()
  message(STATUS "arrayd: CPU-only build, because no CUDA toolkit was found")
  return()
endif()
set(ARRAYD_HAVE_CUDA ON)

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  arrayd_local_architecture(architecture)
  set(CMAKE_CUDA_ARCHITECTURES ${architecture} CACHE STRING "GPU architectures")
endif()
enable_language(CXX CUDA)
find_package(CUDAToolkit REQUIRED)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)

if(ARRAYD_RELEASE)
  # Not in the cache, so that the option can be turned off again.
  arrayd_release_architectures(CMAKE_CUDA_ARCHITECTURES)
  add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:-Xfatbin=-compress-all;--compress-mode=size>")
endif()
list(JOIN CMAKE_CUDA_ARCHITECTURES ", " architectures)
message(STATUS "arrayd: CUDA ${CUDAToolkit_VERSION}, for architectures ${architectures}")
