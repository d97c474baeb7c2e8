target_sources(palmtune_library PRIVATE
  compare.c
  pockettune.c
  published.c
  result_files.c
  view.c
)
