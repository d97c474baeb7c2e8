// Finds a text in others, in any letter case of any script.
#pragma once

#include "base/error.h"
#include "base/span.h"

enum { PT_MAX_SOUGHT_BYTES = 4096 };

typedef struct pt_finder pt_finder;

// No character of `sought` has a special meaning.
pt_finder *pt_finder_create(pt_span sought, pt_error *error);
void pt_finder_free(pt_finder *finder);

// The excerpt is the first match, with a few words of its line on either side.
bool pt_finder_find(pt_finder *finder, pt_span text, pt_span *excerpt);
