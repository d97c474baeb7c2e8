target_sources(palmtune_library PRIVATE
  compare.c
  pockettune.c
  result_files.c
)
