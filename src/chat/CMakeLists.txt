target_sources(palmtune_library PRIVATE
  draft.c
  openai_conversation.c
  openai_field.c
  openai_request.c
  reply.c
  syntax/call_reader.c
  syntax/literal.c
  syntax/scanner.c
  syntax/syntax.c
)
