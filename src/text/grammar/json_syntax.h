// Expressions for pieces of JSON. None admits U+0000 or half of a surrogate pair, which common
// parsers refuse.
#pragma once

#include "base/json.h"
#include "text/grammar/characters.h"

static inline pt_span pt_json_key_at(void *iterator) {
    return (pt_span){json_object_iter_key(iterator), json_object_iter_key_len(iterator)};
}

// One character of a string, from `set`.
pt_expression pt_json_character(pt_grammar *grammar, pt_expression set);

// Any character, also as "\/" or "\uXXXX".
pt_expression pt_json_any_character(pt_grammar *grammar);
pt_expression pt_json_any_text(pt_grammar *grammar);

pt_expression pt_json_quoted(pt_grammar *grammar, pt_expression text);
pt_expression pt_json_string(pt_grammar *grammar, pt_span text);

// A string that is none of the keys of `object`, however it is spelled.
bool pt_json_other_key(pt_grammar *grammar, json_t *object, pt_expression *other, pt_error *error);

pt_expression pt_json_pair(pt_grammar *grammar, pt_expression key, pt_expression value);
pt_expression pt_json_after_comma(pt_grammar *grammar, pt_expression item);

// `list` in `brackets`, "[]" or "{}".
pt_expression pt_json_enclosed(pt_grammar *grammar, const char *brackets, pt_expression list,
                               bool may_be_empty);

// PT_NOTHING for a value that is nested more than `depth` deep.
pt_expression pt_json_constant(pt_grammar *grammar, json_t *value, size_t depth);
