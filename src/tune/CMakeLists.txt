target_sources(palmtune_library PRIVATE
  base_logits.c
  bench.c
  ceilings.c
  divergence.c
  engine_probe.c
  fit.c
  fit_setup.c
  peer.c
  perplexity.c
  plan.c
  samples.c
  search.c
  setup.c
  surroundings.c
  sweep.c
  tune.c
)
