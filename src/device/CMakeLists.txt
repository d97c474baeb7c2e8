target_sources(palmtune_library PRIVATE
  core_types.c
  cpu_features.c
  cpu_set.c
  device.c
  system_files.c
  topology.c
)
