// A model's plan as the keys that plan_reader.h, and llama.cpp, read back.
#pragma once

#include "gguf/model_plan.h"
#include "gguf/writer.h"

// Writes the keys that start with the architecture's name.
void pt_plan_write(pt_gguf_writer *writer, const pt_model_plan *model);

// The values of the tensor of Llama 3's or of proportional RoPE: one divisor for each pair.
void pt_plan_rope_factors(const pt_model_plan *model, float *factors);
