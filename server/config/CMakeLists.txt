arrayd_layer(config SOURCES config.c DEPENDS arrayd_log arrayd_kernels)
