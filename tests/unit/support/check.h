// cmocka, with the headers that it needs first, and checks for this project's error convention.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

// Fails with the error's message unless `succeeded`.
void assert_succeeded(bool succeeded, const pt_error *error);

// Fails unless the call failed with a message that contains `words`.
void assert_failed_with(bool succeeded, const pt_error *error, const char *words);
