// Characters, as Python's strings see them. Offsets are in bytes.
#pragma once

#include "text/template/value.h"

// Reads the character at `*offset` and moves past it.
uint32_t tpl_next_character(pt_span text, size_t *offset);

// Where the character that ends at `offset` starts.
size_t tpl_previous_character(pt_span text, size_t offset);
size_t tpl_count_characters(tpl_run *run, pt_span text);
void tpl_write_character(tpl_run *run, uint32_t code, bool plain);

bool tpl_is_space(uint32_t code);

// The first offset from `offset` on that is not white space.
size_t tpl_skip_spaces(pt_span text, size_t offset);

typedef enum tpl_class {
    TPL_PRINTABLE,
    TPL_LETTER,
    TPL_LETTER_OR_NUMBER,
    TPL_DECIMAL,
    TPL_OTHER_NUMBER,
    TPL_LOWERCASE,
    TPL_UPPERCASE,
    TPL_CASED,
    TPL_CASE_IGNORABLE,
    TPL_CLASS_COUNT,
} tpl_class;

bool tpl_is_in_class(tpl_run *run, uint32_t code, tpl_class class);

typedef enum tpl_casing {
    TPL_LOWER,
    TPL_UPPER,
    TPL_CAPITALIZE,
    TPL_TITLE,       // The method: a word is a run of letters.
    TPL_TITLE_WORDS, // The filter: a word follows a space, a hyphen or a bracket.
} tpl_casing;

tpl_value tpl_change_case(tpl_run *run, tpl_value string, tpl_casing casing);

void tpl_unicode_free(tpl_run *run);
