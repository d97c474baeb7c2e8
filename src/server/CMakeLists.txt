target_sources(palmtune_library PRIVATE
  access.c
  completion.c
  exchange.c
  failure.c
  guard.c
  http.c
  logprobs.c
  models.c
  relay.c
  server.c
)
