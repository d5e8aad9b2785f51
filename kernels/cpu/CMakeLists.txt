file(GLOB sources CONFIGURE_DEPENDS *.c)
target_sources(arrayd_kernels PRIVATE ${sources})
