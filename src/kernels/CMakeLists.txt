add_library(palmtune_kernels OBJECT
  kernels.c
  matrix.c
  pack.c
  portable/products.c
  portable/recurrent.c
  portable/rows.c
  tiers.c
  tile.c)
target_include_directories(palmtune_kernels PRIVATE ..)
# A row's result must not depend on where the compiler chose to fuse a multiply with an add.
target_compile_options(palmtune_kernels PRIVATE -ffp-contract=off -fno-math-errno)
# Unrolling is asked for, not required: instrumented builds cannot always do it.
target_compile_options(palmtune_kernels PRIVATE $<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>)
target_sources(palmtune_library PRIVATE $<TARGET_OBJECTS:palmtune_kernels>)

# Only these files may use more than the architecture's baseline.
function(add_tier source)
  target_sources(palmtune_kernels PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${ARGN}")
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_tier(x86/avx2.c -mavx2 -mfma -mf16c)
  add_tier(x86/avx512.c -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni -mfma -mf16c)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # Scheduled for the in-order core of each generation; the others reorder by themselves.
  add_tier(arm/neon.c -mtune=cortex-a53)
  add_tier(arm/dotprod.c -march=armv8.2-a+dotprod -mtune=cortex-a55)
  add_tier(arm/i8mm.c -march=armv8.2-a+dotprod+i8mm -mtune=cortex-a510)
endif()
