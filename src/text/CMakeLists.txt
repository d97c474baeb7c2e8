target_sources(palmtune_library PRIVATE
  encode.c
  finder.c
  merger.c
  string_list.c
  text_file.c
  tokenizer.c
  utf8.c
  word_rules.c
  words.c
)
