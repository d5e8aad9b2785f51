arrayd_layer(log SOURCES log.c DEPENDS arrayd_proto)
