target_sources(palmtune_library PRIVATE
)
