target_sources(palmtune_library PRIVATE
  bench.c
  divergence.c
  engine_probe.c
  peer.c
  plan.c
  samples.c
  search.c
  setup.c
  sweep.c
  tune.c
)
