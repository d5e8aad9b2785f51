arrayd_layer(phase SOURCES phase.c supervisor.c DEPENDS arrayd_log Threads::Threads)
