target_sources(palmtune_library PRIVATE
  clock.c
  error.c
  file.c
  json.c
  pages.c
  process.c
  progress.c
)
