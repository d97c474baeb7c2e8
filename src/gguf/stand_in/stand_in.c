// A block is random bytes with a sensible scale written over them, which is much quicker than
// quantizing random numbers.
#include "gguf/stand_in/stand_in.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "gguf/quantize.h"
#include "gguf/stand_in/vocabulary.h"

// The standard deviation of every matrix. Any less, and Q6_K's scales would be subnormal.
#define DEVIATION 0.125F

enum { CHOICES = 256, SAMPLE_VALUES = 4096 };

typedef struct generator {
    const pt_family_plan *family;
    pt_random random;
    pt_tensor_type type;
    size_t stamp_position, stamp_size;
    // What goes over a block's bytes, picked by one of them: its scale and offset, or for a float
    // type its whole value.
    uint8_t stamps[CHOICES][4];
} generator;

// From -1 to 1, and never zero.
static float spread(size_t choice) {
    return (float)(2 * choice + 1) / CHOICES - 1;
}

static void make_value_stamps(generator *weights, float mean, float deviation) {
    weights->stamp_position = 0;
    weights->stamp_size = pt_type_bytes(weights->type, 1);
    for (size_t i = 0; i < CHOICES; i++) {
        float value = mean + deviation * sqrtf(3) * spread(i);
        pt_type_from_floats(weights->type, &value, 1, weights->stamps[i]);
    }
}

// The second f16 of a block, over the first, that puts the middle code at zero. 0 without one.
static float centring_offset(pt_tensor_type type) {
    switch (type) {
    case PT_TYPE_Q4_1:
        return -7.5F;
    case PT_TYPE_Q5_1:
        return -15.5F;
    case PT_TYPE_Q4_K:
        return 7.5F;
    case PT_TYPE_Q5_K:
        return 15.5F;
    default:
        return 0;
    }
}

// The types without an offset have lopsided levels, which scales of both signs even out.
static void make_scale_stamps(generator *weights, float typical_scale) {
    float offset = centring_offset(weights->type);
    weights->stamp_size = offset != 0 ? 4 : 2;
    weights->stamp_position =
        weights->type == PT_TYPE_Q6_K ? pt_type_bytes(PT_TYPE_Q6_K, 256) - 2 : 0;
    for (size_t i = 0; i < CHOICES; i++) {
        float scale = typical_scale * (1 + spread(i) / 4) * (offset == 0 && i % 2 ? -1.0F : 1.0F);
        pt_type_from_floats(PT_TYPE_F16, (float[]){scale, scale * offset}, 2, weights->stamps[i]);
    }
}

static void fill_random(pt_random *random, uint8_t *data, size_t size) {
    pt_random local = *random; // Stays in a register, since `data` cannot alias it.
    size_t done = 0;
    for (; done + 8 <= size; done += 8)
        memcpy(data + done, &(uint64_t){pt_random_next(&local)}, 8);
    memcpy(data + done, &(uint64_t){pt_random_next(&local)}, size - done);
    *random = local;
}

static void fill_blocks(generator *weights, size_t count, uint8_t *data) {
    size_t size = pt_type_bytes(weights->type, count);
    size_t block_size = pt_type_bytes(weights->type, pt_type_block_values(weights->type));
    fill_random(&weights->random, data, size);
    if (weights->type == PT_TYPE_Q8_0) // No real file holds -128, and kernels may rely on that.
        for (size_t i = 0; i < size; i++)
            data[i] = data[i] == 0x80 ? 0 : data[i];
    for (size_t at = weights->stamp_position; at < size; at += block_size) {
        const uint8_t *stamp = weights->stamps[data[at]];
        if (weights->stamp_size == 2)
            memcpy(data + at, stamp, 2);
        else
            memcpy(data + at, stamp, 4);
    }
}

static float measure_deviation(generator *weights) {
    uint8_t blocks[SAMPLE_VALUES * 2];
    float values[SAMPLE_VALUES];
    fill_blocks(weights, SAMPLE_VALUES, blocks);
    pt_type_to_floats(weights->type, blocks, SAMPLE_VALUES, values);
    double squares = 0;
    for (size_t i = 0; i < SAMPLE_VALUES; i++)
        squares += (double)values[i] * values[i];
    return (float)sqrt(squares / SAMPLE_VALUES);
}

// Around which the values of a tensor that is no matrix lie. They keep activations near 1.
static float typical_value(const pt_family_plan *family, const pt_tensor_plan *tensor) {
    float root = sqrtf((float)tensor->row_length);
    switch (tensor->role) {
    case PT_TENSOR_MIXER_NORM:
    case PT_TENSOR_FEED_FORWARD_NORM:
    case PT_TENSOR_OUTPUT_NORM:
        return 1 / (DEVIATION * root);
    case PT_TENSOR_MIXER_POST_NORM:
    case PT_TENSOR_FEED_FORWARD_POST_NORM:
        return 8; // Drowns the embedding, which a tied output would only repeat.
    case PT_TENSOR_QUERY_NORM:
        return family->normalizes_values ? 1 / root : 1;
    case PT_TENSOR_CONVOLUTION_TAPS:
    case PT_TENSOR_DELTA_TAPS:
        return 1 / root;
    case PT_TENSOR_DELTA_RATES:
        return -0.25F;
    default:
        return 1;
    }
}

static void start_tensor(generator *weights, const pt_tensor_plan *tensor) {
    weights->type = tensor->type;
    if (!pt_is_matrix(tensor) && !tensor->is_bias) {
        float value = typical_value(weights->family, tensor);
        make_value_stamps(weights, value, tensor->role >= PT_TENSOR_LAYER_SCALE ? 0 : value / 8);
    } else if (pt_type_block_values(tensor->type) == 1) {
        make_value_stamps(weights, 0, DEVIATION);
    } else {
        make_scale_stamps(weights, 1);
        make_scale_stamps(weights, DEVIATION / measure_deviation(weights));
    }
}

static bool fill_row(void *context, const pt_tensor_plan *tensor, size_t row, uint8_t *data,
                     pt_error *error) {
    (void)error;
    if (row == 0)
        start_tensor(context, tensor);
    fill_blocks(context, tensor->row_length, data);
    return true;
}

bool pt_stand_in_write(const pt_stand_in_shape *shape, const pt_type_mix *mix, const char *path,
                       const pt_progress *progress, pt_error *error) {
    char name[128];
    snprintf(name, sizeof name, "%s stand-in (random weights)", shape->model.name);
    pt_model_plan model = shape->model;
    model.name = name;
    size_t count;
    pt_tensor_plan *tensors = pt_plan_tensors(&model, &count, error);
    if (!tensors)
        return false;
    for (size_t i = 0; i < count; i++)
        tensors[i].type = pt_type_mix_choose(mix, &model, &tensors[i]);
    pt_vocabulary_plan vocabulary;
    generator weights = {.family = model.family, .random = {1}};
    pt_model_source source = {
        .model = &model,
        .vocabulary = &vocabulary,
        .mix = mix,
        .tensors = tensors,
        .tensor_count = count,
        .is_stand_in = true,
        .fill_row = fill_row,
        .context = &weights,
    };
    bool written = pt_stand_in_vocabulary(shape, &vocabulary, error) &&
                   pt_write_model(&source, path, progress, error);
    pt_vocabulary_plan_free(&vocabulary);
    free(tensors);
    return written;
}
