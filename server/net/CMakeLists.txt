arrayd_dependency(uv MODULES libuv ARCHIVES libuv_a libuv)
arrayd_layer(net SOURCES connection.c listener.c server.c DEPENDS arrayd_execution arrayd_log deps::uv)
