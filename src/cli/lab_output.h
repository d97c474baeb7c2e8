// Results and comparisons as text. What an imported file says cannot command the terminal.
#pragma once

#include "base/json.h"

// `listing` holds results with a "number" and without their arms.
void cli_lab_print_listing(const json_t *listing);

void cli_lab_print_result(const json_t *result);
void cli_lab_print_comparison(const json_t *comparison);
