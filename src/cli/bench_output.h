// bench's rows, as Markdown, JSON or CSV.
#pragma once

#include "cli/json.h"
#include "tune/bench.h"
#include "tune/setup.h"

#define CLI_BENCH_FORMATS "md|json|csv"
enum { CLI_BENCH_MARKDOWN, CLI_BENCH_JSON, CLI_BENCH_CSV };

// A row with llama-bench's field names, and ours after them.
json_t *cli_bench_row(const pt_setup *setup, const pt_bench *bench, const pt_bench_result *result);

// These print one row, after the heading if it is the first.
void cli_bench_print_markdown(json_t *row, bool first);
void cli_bench_print_csv(json_t *row, bool first);
