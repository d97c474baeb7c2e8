target_sources(palmtune_library PRIVATE
  openai_conversation.c
  openai_field.c
  openai_request.c
)
