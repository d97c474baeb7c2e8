target_sources(palmtune_library PRIVATE clock.c error.c file.c progress.c)
