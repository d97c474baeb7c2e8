file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC palmtune_library PkgConfig::CMOCKA)

# Every test_*.c is one program.
file(GLOB sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_unit_test(${name})
endforeach()

add_executable(gguf_probe tools/gguf_probe.c)
target_link_libraries(gguf_probe PRIVATE palmtune_library)

add_executable(grammar_probe tools/grammar_probe.c)
target_link_libraries(grammar_probe PRIVATE palmtune_library)

add_executable(engine_driver tools/engine_driver.c)
target_link_libraries(engine_driver PRIVATE palmtune_library)

add_executable(template_probe tools/template_probe.c)
target_link_libraries(template_probe PRIVATE palmtune_library)
