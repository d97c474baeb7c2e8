target_sources(palmtune_library PRIVATE
  database.c
  folders.c
  lock.c
  model.c
  result.c
  results.c
  settings.c
  stand_in.c
  tuned.c
)
