target_sources(palmtune_library PRIVATE
  clock.c
  error.c
  file.c
  process.c
  progress.c
)
