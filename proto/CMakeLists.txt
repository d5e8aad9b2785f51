arrayd_layer(proto SOURCES address.c dtype.c error.c frame.c ops.c shape.c)
target_compile_definitions(arrayd_proto PUBLIC AD_VERSION="${PROJECT_VERSION}")
