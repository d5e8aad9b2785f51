arrayd_layer(log SOURCES line.c log.c sink.c DEPENDS arrayd_proto Threads::Threads)
