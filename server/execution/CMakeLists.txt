arrayd_layer(execution
  SOURCES
    activity.c
    admission.c
    backlog.c
    batch.c
    buffer.c
    call.c
    checks.c
    engine.c
    intake.c
    lanes.c
    lists.c
    meter.c
    number.c
    op_compact.c
    op_daemon.c
    op_eval.c
    op_index.c
    op_layout.c
    op_lists.c
    op_make.c
    op_neighbours.c
    op_order.c
    op_reduce.c
    op_store.c
    op_take.c
    outputs.c
    parse.c
    parse_array.c
    parse_value.c
    persistence.c
    probe.c
    readings.c
    regions.c
    report.c
    request.c
    room.c
    session.c
    trace.c
    writer.c
  DEPENDS arrayd_access arrayd_record arrayd_snapshot arrayd_store deps::msgpack)

# NVTX is only headers, so a CPU-only build can use them too.
find_path(ARRAYD_NVTX_INCLUDE nvtx3/nvToolsExt.h
  HINTS ${CUDAToolkit_INCLUDE_DIRS} ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(ARRAYD_NVTX_INCLUDE)
  add_library(deps::nvtx INTERFACE IMPORTED GLOBAL)
  target_include_directories(deps::nvtx INTERFACE ${ARRAYD_NVTX_INCLUDE})
  target_compile_definitions(deps::nvtx INTERFACE AD_HAVE_NVTX)
  target_link_libraries(deps::nvtx INTERFACE ${CMAKE_DL_LIBS})
  target_link_libraries(arrayd_execution PRIVATE deps::nvtx)
endif()
