set(tools ask_peer cut_down_model find_model roofline)
foreach(tool ${tools})
  add_executable(${tool} tools/${tool}.c)
  target_link_libraries(${tool} PRIVATE palmtune_library)
endforeach()

add_library(count_blocks MODULE tools/count_blocks.c)

add_custom_target(bench_tools DEPENDS palmtune count_blocks ${tools})
