target_sources(palmtune_library PRIVATE
  metadata.c
  reader.c
  tensor_type.c
)
