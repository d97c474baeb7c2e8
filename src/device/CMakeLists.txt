target_sources(palmtune_library PRIVATE
  capture.c
  cgroup.c
  core_types.c
  cpu_features.c
  cpu_set.c
  device.c
  drivers.c
  foreground.c
  peak_memory.c
  power_meter.c
  sensors.c
  supplies.c
  system_files.c
  topology.c
)
