// One value of an OpenAI request, which knows its place, so that a refusal can name it.
#pragma once

#include "chat/openai/request.h"

typedef struct pt_field {
    json_t *value; // NULL when it is absent or null.
    char path[sizeof((pt_openai_request *)0)->param];
    pt_openai_request *asked;
    pt_error *error;
} pt_field;

pt_field pt_field_member(const pt_field *object, const char *key);
pt_field pt_field_item(const pt_field *list, size_t index);

// The message is the field's path in quotes, then this. Always false.
PT_PRINTF(2) bool pt_field_refuse(const pt_field *field, const char *format, ...);

// Each of these refuses a field that is absent or is not what it reads.
bool pt_field_expect(const pt_field *field, json_type type);
bool pt_field_flag(const pt_field *field, bool *flag);
bool pt_field_real(const pt_field *field, double least, double most, float *real);
bool pt_field_name(const pt_field *field, const char **name); // Not empty, and with no NUL.

// -1, where `least` allows it, stands for no limit and gives SIZE_MAX.
bool pt_field_count(const pt_field *field, int least, int most, size_t *count);

// `words` is like "none, auto, required". `place` may be NULL.
bool pt_field_word(const pt_field *field, const char *words, size_t *place);

// For what Jansson made, which is NULL when memory ran out.
bool pt_field_made(const pt_field *field, const json_t *made);

// The fields that make up a conversation, read in this order.
bool pt_openai_read_messages(const pt_field *messages);
bool pt_openai_read_tools(const pt_field *tools);
bool pt_openai_read_tool_choice(const pt_field *choice);
