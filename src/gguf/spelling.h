// How a vocabulary writes bytes as printable text.
#pragma once

#include "base/span.h"

typedef enum pt_spelling {
    PT_SPELLING_BYTE_LEVEL,    // Each byte is one of 256 letters, as in GPT-2.
    PT_SPELLING_SENTENCEPIECE, // A space is PT_SPACE_MARK.
} pt_spelling;

#define PT_SPACE_MARK "\u2581"

enum { PT_MAX_SPELLED_BYTES = 3 }; // For one byte.

// Both return the size of what they wrote. Unspelling never makes a text longer, and keeps the
// characters that spell nothing.
size_t pt_spell(pt_spelling spelling, pt_span bytes, char *spelled);
size_t pt_unspell(pt_spelling spelling, pt_span spelled, char *bytes);
