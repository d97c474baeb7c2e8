target_sources(palmtune_library PRIVATE
  plan.c
  setup.c
)
