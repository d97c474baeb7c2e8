// bench's rows, as Markdown, JSON or CSV.
#pragma once

#include "base/json.h"

#define CLI_BENCH_FORMATS "md|json|csv"
enum { CLI_BENCH_MARKDOWN, CLI_BENCH_JSON, CLI_BENCH_CSV };

// These print one row, after the heading if it is the first.
void cli_bench_print_markdown(json_t *row, bool first);
void cli_bench_print_csv(json_t *row, bool first);

// What follows one model's table: latency, energy, the throttling curve, cold start and memory.
void cli_bench_print_details(const json_t *rows);

// `models` has a list of rows for each, all of the same tests.
void cli_bench_print_comparison(const json_t *models);
