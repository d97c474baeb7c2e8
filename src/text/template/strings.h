// What filters and methods both do to strings. Every byte keeps its mark.
#pragma once

#include "text/template/value.h"

#define TPL_NOWHERE SIZE_MAX

enum { TPL_LEFT = 1, TPL_RIGHT = 2 };

// The offset of the first or last `part`, or TPL_NOWHERE.
size_t tpl_find(tpl_run *run, tpl_value string, tpl_value part, bool last);

// Of white space unless `characters` is given.
tpl_value tpl_strip(tpl_run *run, tpl_value string, tpl_value characters, int sides);

// At runs of white space unless `separator` is given. A negative limit is none.
tpl_value tpl_split(tpl_run *run, tpl_value string, tpl_value separator, int64_t limit,
                    bool from_right);
tpl_value tpl_split_lines(tpl_run *run, tpl_value string, bool keep_ends);
tpl_value tpl_replace(tpl_run *run, tpl_value string, tpl_value old, tpl_value new, int64_t limit);
tpl_value tpl_join_all(tpl_run *run, tpl_value separator, tpl_value items);
