target_sources(palmtune_library PRIVATE
  adb.c
  app.c
  builds.c
  conditions.c
  handset.c
  harness.c
  kernel_rungs.c
  ladder.c
  settings.c
  transfer.c
)
