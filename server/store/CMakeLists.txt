arrayd_layer(store SOURCES budget.c storage.c store.c table.c text.c DEPENDS arrayd_kernels)
