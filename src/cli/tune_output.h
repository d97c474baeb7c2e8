// What `tune` prints for people.
#pragma once

#include "tune/tune.h"

void cli_print_verdict(const pt_verdict *verdict, bool applied);

// `rows` are pt_tuned_history's.
void cli_print_history(const json_t *rows);
