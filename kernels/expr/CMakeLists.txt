target_sources(arrayd_kernels PRIVATE
  disk_cache.c expression.c graph.c kernel_cache.c kernel_plan.c kernel_source.c lexer.c loops.c
  lower.c parser.c program.c promotion.c typing.c)

# Without these, sqrt, floor and float comparisons do not vectorise. No result changes.
set_source_files_properties(loops.c TARGET_DIRECTORY arrayd_kernels
  PROPERTIES COMPILE_OPTIONS "-fno-math-errno;-fno-trapping-math")

# Every generated kernel starts with these files, so the generator includes them as lists of bytes.
foreach(text scalar.h kernel.cuh)
  file(READ ${text} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
  file(CONFIGURE OUTPUT ${text}.inc CONTENT "${bytes}\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${text})
endforeach()
set_source_files_properties(kernel_source.c TARGET_DIRECTORY arrayd_kernels
  PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

if(ARRAYD_HAVE_CUDA)
  target_compile_definitions(arrayd_kernels INTERFACE AD_HAVE_NVRTC)
endif()
