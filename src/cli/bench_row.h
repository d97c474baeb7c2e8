// What bench measured, as the JSON rows that all its formats are printed from.
#pragma once

#include "tune/bench_model.h"

// A row with llama-bench's field names, and ours after them. Its perplexity is null.
json_t *cli_bench_row(const pt_bench_model *model, const pt_bench *bench,
                      const pt_bench_result *result);
