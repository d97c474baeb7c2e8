// Arithmetic, for a model that is bad at it.
#pragma once

#include "base/buffer.h"

enum { PT_MAX_EXPRESSION_BYTES = 4096, PT_MAX_EXPRESSION_DEPTH = 64 };

// Adds the value of an expression such as "(1.1 + 2) * 3^2" to `result`: exactly, as long as all
// its steps are fractions of 128 bits and the value's decimals end, and otherwise as "about" and
// 12 digits.
bool pt_calculate(pt_span expression, pt_buffer *result, pt_error *error);
