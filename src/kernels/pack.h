// From GGUF's rows to the layout of layout.h. No weight changes its value.
#pragma once

#include "kernels/matrix.h"

// `rows` is the whole tensor as GGUF has it. Writes pt_chunk_bytes to `packed` and, unless it is
// NULL, 64 scales a group to `panel_scales`. False if a weight is infinite or not a number.
bool pt_pack_chunk(const pt_matrix *matrix, const uint8_t *rows, size_t chunk, uint8_t *packed,
                   float *panel_scales);
