target_sources(palmtune_library PRIVATE
  conversation_export.c
  conversations.c
  database.c
  folders.c
  library.c
  lock.c
  model.c
  model_name.c
  result.c
  results.c
  rows.c
  settings.c
  stand_in.c
  tuned.c
)
