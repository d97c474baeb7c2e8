target_sources(palmtune_library PRIVATE
  builtin_tools.c
  calculator.c
  draft.c
  fraction.c
  openai_conversation.c
  openai_field.c
  openai_request.c
  reply.c
  reply_settings.c
  syntax/call_reader.c
  syntax/literal.c
  syntax/scanner.c
  syntax/syntax.c
)
