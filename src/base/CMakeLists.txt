target_sources(palmtune_library PRIVATE
  buffer.c
  cache_folder.c
  clock.c
  error.c
  file.c
  http.c
  json.c
  notes.c
  pages.c
  process.c
  progress.c
  shell.c
  shell_http.c
  thread.c
)
