cmake_minimum_required(VERSION 3.25)

# The kernels are tuned with Clang, which is also what phones build with. CC overrides this.
if(NOT DEFINED CMAKE_C_COMPILER AND NOT DEFINED ENV{CC})
  find_program(CMAKE_C_COMPILER NAMES clang-19 clang cc)
endif()

project(palmtune VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2)
add_compile_definitions(_GNU_SOURCE PT_VERSION="${PROJECT_VERSION}")

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(DEPENDENCIES REQUIRED IMPORTED_TARGET
  jansson libcurl libmicrohttpd libpcre2-8 libxxhash sqlite3)
pkg_check_modules(LIBEDIT REQUIRED IMPORTED_TARGET libedit)
find_library(MBEDCRYPTO mbedcrypto REQUIRED) # Mbed TLS 2 has no pkg-config file.

add_library(palmtune_library STATIC)
set_target_properties(palmtune_library PROPERTIES OUTPUT_NAME palmtune)
target_include_directories(palmtune_library PUBLIC src)
target_link_libraries(palmtune_library PUBLIC PkgConfig::DEPENDENCIES ${MBEDCRYPTO} Threads::Threads m)

# Each folder uses only those before it.
block()
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  foreach(folder base device gguf text kernels engine store tune lab phone chat server cli)
    add_subdirectory(src/${folder})
  endforeach()
endblock()
add_subdirectory(web)
if(PALMTUNE_MUSL)
  add_subdirectory(src/musl)
endif()

if(NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(bench)
endif()

# The program builds without cmocka. The test presets fail when they find no tests.
pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(CMOCKA_FOUND)
  enable_testing()
  include(cmake/unit_test.cmake)
  add_subdirectory(tests/unit)
endif()
