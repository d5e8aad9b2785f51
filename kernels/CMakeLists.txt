arrayd_layer(kernels SOURCES host.c selection.c stream.c DEPENDS arrayd_proto Threads::Threads m)

add_subdirectory(expr)
add_subdirectory(cpu)
if(ARRAYD_HAVE_CUDA)
  add_subdirectory(cuda)
else()
  target_sources(arrayd_kernels PRIVATE no_cuda.c)
endif()
