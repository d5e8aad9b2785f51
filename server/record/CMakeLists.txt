arrayd_layer(record SOURCES recorder.c DEPENDS arrayd_log arrayd_workload Threads::Threads)
