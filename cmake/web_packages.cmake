# Usage: cmake -P cmake/web_packages.cmake
# Installs the console's npm packages, unless those of this lock file are there. All presets share them.
get_filename_component(checkout "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
file(LOCK "${checkout}/build/web.lock")

file(SHA256 "${checkout}/web/package-lock.json" digest)
set(stamp "${checkout}/web/node_modules/.installed-${digest}")
if(NOT EXISTS "${stamp}")
  find_program(NPM npm REQUIRED)
  execute_process(COMMAND "${NPM}" ci --include=dev --prefer-offline --loglevel=error
    WORKING_DIRECTORY "${checkout}/web" OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
  file(TOUCH "${stamp}")
endif()
