arrayd_layer(npy SOURCES header.c read.c write.c DEPENDS arrayd_proto)
