target_sources(palmtune_library PRIVATE
  database.c
  folders.c
  library.c
  lock.c
  model.c
  model_name.c
  result.c
  results.c
  settings.c
  stand_in.c
  tuned.c
)
