# Bundles the console, and puts its files into the library as src/server/web_files.h declares them.
find_program(NODE node REQUIRED NO_CMAKE_FIND_ROOT_PATH)
file(GLOB_RECURSE inputs CONFIGURE_DEPENDS src/* static/*)

add_custom_command(OUTPUT web_files.c
  COMMAND "${CMAKE_COMMAND}" -P "${PROJECT_SOURCE_DIR}/cmake/web_packages.cmake"
  COMMAND "${NODE}" build.js "${CMAKE_CURRENT_BINARY_DIR}/web_files.c"
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  DEPENDS build.js package-lock.json tsconfig.json ${inputs}
  COMMENT "Bundling the console"
  VERBATIM)

add_library(palmtune_web OBJECT web_files.c)
target_include_directories(palmtune_web PRIVATE "${PROJECT_SOURCE_DIR}/src")
set_target_properties(palmtune_web PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # Nothing to lint.
target_sources(palmtune_library PRIVATE $<TARGET_OBJECTS:palmtune_web>)
