add_executable(palmtune
  backend.c
  bench.c
  bench_output.c
  capture.c
  console.c
  convert.c
  device.c
  engine.c
  fit.c
  json.c
  lab.c
  lab_output.c
  main.c
  model.c
  models.c
  options.c
  perplexity.c
  pull.c
  rm.c
  run.c
  text.c
  tokenize.c
  tune.c
  tune_output.c
)
set_target_properties(palmtune PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(palmtune PRIVATE palmtune_library PkgConfig::LIBEDIT)
