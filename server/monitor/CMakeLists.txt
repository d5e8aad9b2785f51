# http-parser has no pkg-config file.
set(library http_parser)
if(ARRAYD_STATIC_DEPS)
  set(library libhttp_parser.a)
endif()
find_path(http_parser_INCLUDE http_parser.h)
find_library(${library}_PATH ${library})
if(NOT http_parser_INCLUDE OR NOT ${library}_PATH)
  message(FATAL_ERROR "http-parser was not found; scripts/install-deps installs what arrayd needs")
endif()
add_library(deps::http_parser INTERFACE IMPORTED GLOBAL)
target_include_directories(deps::http_parser INTERFACE ${http_parser_INCLUDE})
target_link_libraries(deps::http_parser INTERFACE ${${library}_PATH})

arrayd_layer(monitor
  SOURCES http_request.c http_server.c metrics.c monitor.c
  DEPENDS arrayd_net deps::http_parser)
