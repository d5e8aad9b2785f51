arrayd_layer(store
  SOURCES account.c budget.c capture.c facts.c holding.c listing.c owners.c storage.c store.c
    table.c
  DEPENDS arrayd_kernels)
