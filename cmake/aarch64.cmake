# Builds one static executable for every 64-bit phone. scripts/arm64-sysroot has the options.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64)
set(PALMTUNE_MUSL ON)

execute_process(
  COMMAND "${CMAKE_CURRENT_LIST_DIR}/../scripts/arm64-sysroot"
  OUTPUT_VARIABLE CMAKE_SYSROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
set(CMAKE_C_FLAGS "\"--config=${CMAKE_SYSROOT}/clang.cfg\"")

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(ENV{PKG_CONFIG_SYSROOT_DIR} "") # The packages name no folder.
set(ENV{PKG_CONFIG_LIBDIR} "${CMAKE_SYSROOT}/usr/lib/pkgconfig")
set(ENV{PKG_CONFIG_PATH} "")

# The folder's name changes with its recipe, so the libraries are looked up each time.
get_cmake_property(found CACHE_VARIABLES)
list(FILTER found INCLUDE REGEX "^(__pkg_config_checked_|pkgcfg_lib_|MBEDCRYPTO$)")
foreach(variable ${found})
  unset(${variable} CACHE)
endforeach()
