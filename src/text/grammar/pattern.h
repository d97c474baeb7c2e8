// Regular expressions, as expressions for the inside of a JSON string.
#pragma once

#include "base/span.h"
#include "text/grammar/expression.h"

// Matches texts in which `pattern` is found. Where ECMAScript and Python differ, as on what a digit
// is, it matches only what both do.
bool pt_pattern_read(pt_grammar *grammar, pt_span pattern, pt_expression *text, pt_error *error);

// Whether a JSON Schema format is known. Its pattern is empty if it allows any string.
bool pt_format_pattern(pt_span format, uint32_t max_length, pt_span *pattern);

// Whether a pattern that cannot be read is known to match all that is written for a format.
bool pt_pattern_admits_format(pt_span pattern, pt_span format);

// Exactly those texts of a pattern that have from `min` to `max` characters.
pt_expression pt_pattern_with_length(pt_grammar *grammar, pt_expression text, uint32_t min,
                                     uint32_t max);
