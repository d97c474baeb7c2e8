# Registers a test program with CTest. In a cross build it runs on an emulated Cortex-A53, which
# traps any instruction past ARMv8.0. Programs that choose kernels also run on the later cores.
function(add_unit_test name)
  if(NOT CMAKE_CROSSCOMPILING)
    add_test(NAME ${name} COMMAND ${name})
    return()
  endif()

  set(cores cortex-a53)
  if(name MATCHES "kernel|engine")
    list(APPEND cores cortex-a76 max,sve=off,sme=off)
  endif()
  foreach(core ${cores})
    string(REGEX REPLACE ",.*" "" core_name ${core})
    add_test(NAME ${name}.${core_name} COMMAND ${name})
    set_tests_properties(${name}.${core_name} PROPERTIES ENVIRONMENT QEMU_CPU=${core})
    if(name STREQUAL "test_search_accuracy") # Emulated, its simulation takes a minute.
      set_tests_properties(${name}.${core_name} PROPERTIES LABELS full)
    endif()
  endforeach()
endfunction()
