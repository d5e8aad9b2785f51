arrayd_layer(execution
  SOURCES
    number.c
    op_eval.c
  DEPENDS arrayd_store deps::msgpack)
