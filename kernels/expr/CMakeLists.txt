target_sources(arrayd_kernels PRIVATE graph.c lexer.c loops.c lower.c parser.c program.c typing.c)

# Without these, sqrt, floor and float comparisons do not vectorise. No result changes.
set_source_files_properties(loops.c TARGET_DIRECTORY arrayd_kernels
  PROPERTIES COMPILE_OPTIONS "-fno-math-errno;-fno-trapping-math")
