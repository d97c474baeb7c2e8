target_sources(palmtune_library PRIVATE
  database.c
  folders.c
  model.c
  tuned.c
)
