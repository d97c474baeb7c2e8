target_sources(palmtune_library PRIVATE
  clock.c
  error.c
  file.c
  json.c
  process.c
  progress.c
)
target_sources(palmtune_library PRIVATE pages.c)
