# As objects of each program, these are found before the C library's own.
add_library(palmtune_musl OBJECT accept.c termcap.c)
target_include_directories(palmtune_musl PRIVATE ..)
target_link_libraries(palmtune_library INTERFACE $<TARGET_OBJECTS:palmtune_musl>)
add_dependencies(palmtune_library palmtune_musl)
