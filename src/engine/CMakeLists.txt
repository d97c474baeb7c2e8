target_sources(palmtune_library PRIVATE config.c)
target_sources(palmtune_library PRIVATE native/sampler.c)
