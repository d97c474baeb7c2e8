#include "gguf/convert/originals.h"

#include <math.h>

// Transformers keeps the value heads of one key head together. In GGUF the key heads take turns.
static size_t original_value(const pt_model_plan *model, size_t place, size_t head_size) {
    size_t head = place / head_size;
    size_t key_heads = model->delta.key_heads;
    size_t group = model->delta.value_heads / key_heads;
    return (head % key_heads * group + head / key_heads) * head_size + place % head_size;
}

// Transformers always rotates the halves of a head against each other, so for a family that
// rotates neighbours the two halves are interleaved.
static size_t original_of_pair(size_t row, size_t head_size) {
    size_t place = row % head_size;
    return row - place + place / 2 + place % 2 * (head_size / 2);
}

size_t pt_original_row(const pt_model_plan *model, const pt_tensor_plan *tensor, size_t row) {
    size_t size = model->delta.head_size;
    size_t first_value = 2 * size * model->delta.key_heads;
    switch (tensor->role) {
    case PT_TENSOR_QUERY:
    case PT_TENSOR_KEY:
        return model->family->rotates_neighbours ? original_of_pair(row, model->head_size) : row;
    case PT_TENSOR_DELTA_INPUT:
    case PT_TENSOR_DELTA_TAPS:
        return row < first_value ? row
                                 : first_value + original_value(model, row - first_value, size);
    case PT_TENSOR_DELTA_GATE:
        return original_value(model, row, size);
    case PT_TENSOR_DELTA_STRENGTH:
    case PT_TENSOR_DELTA_STEP:
        return original_value(model, row, 1);
    default:
        return row;
    }
}

// Two families store a norm's distance from 1.
static bool is_offset(const pt_family_plan *family, pt_tensor_role role) {
    return (family == &pt_plan_gemma3 || family == &pt_plan_qwen35) &&
           role >= PT_TENSOR_MIXER_NORM && role <= PT_TENSOR_KEY_NORM;
}

void pt_translate_row(const pt_model_plan *model, const pt_tensor_plan *tensor,
                      const float *original, float *row) {
    size_t length = tensor->row_length;
    if (tensor->role == PT_TENSOR_DELTA_OUTPUT) {
        size_t size = model->delta.head_size;
        for (size_t i = 0; i < length; i += size)
            memcpy(row + i, original + original_value(model, i, size), size * sizeof *row);
    } else if (tensor->role == PT_TENSOR_DELTA_RATES) {
        for (size_t i = 0; i < length; i++)
            row[i] = -expf(original[original_value(model, i, 1)]);
    } else if (tensor->role == PT_TENSOR_DELTA_STEP_BIAS) {
        for (size_t i = 0; i < length; i++)
            row[i] = original[original_value(model, i, 1)];
    } else if (is_offset(model->family, tensor->role)) {
        for (size_t i = 0; i < length; i++)
            row[i] = original[i] + 1;
    } else {
        memcpy(row, original, length * sizeof *row);
    }
}
