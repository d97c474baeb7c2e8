#include "engine/native/outline.h"

#include <stdlib.h>

#include "engine/implementation.h"
#include "engine/native/session.h"
#include "engine/native/weights.h"

// What a tokenizer takes for each token and its merges, as measured on the stand-ins.
enum { TOKENIZER_BYTES_A_TOKEN = 125 };

typedef struct outline {
    pt_engine engine;
    pt_model model; // With sizes, and no tensors.
    size_t weight_bytes;
} outline;

static void close_outline(pt_engine *engine) {
    pt_model_free(&((outline *)engine)->model);
    free(engine);
}

static pt_footprint footprint(const pt_engine *engine, const pt_config *config) {
    const outline *self = (const outline *)engine;
    pt_footprint sum = pt_session_footprint(&self->model, config);
    sum.weights = self->weight_bytes;
    sum.rest += self->model.vocabulary * TOKENIZER_BYTES_A_TOKEN + PT_NATIVE_PROGRAM_BYTES;
    return sum;
}

static const pt_engine_calls calls = {.close = close_outline, .footprint = footprint};

// A plan lists its matrices in the order of the model's linears, after the embedding.
static void set_matrices(outline *self, const pt_model_plan *plan, const pt_type_mix *mix,
                         const pt_tensor_plan *tensors, size_t count) {
    pt_engine_info *info = &self->engine.info;
    size_t linears = 0;
    for (const pt_tensor_plan *tensor = tensors; tensor < tensors + count; tensor++) {
        pt_matrix matrix = {.type = pt_type_mix_choose(mix, plan, tensor),
                            .rows = tensor->rows,
                            .columns = tensor->row_length};
        bool is_embedding = tensor->role == PT_TENSOR_EMBEDDING;
        if (matrix.rows > 1)
            (is_embedding ? &self->model.output : pt_model_linear(&self->model, linears++))
                ->matrix = matrix;
        size_t bytes = pt_type_bytes(matrix.type, matrix.rows * matrix.columns);
        info->weight_bytes += bytes;
        info->decode_bytes += is_embedding && plan->has_output ? 0 : bytes;
    }
    self->weight_bytes = pt_weights_bytes(&self->model);
}

pt_engine *pt_native_engine_outline(const pt_model_plan *plan, const pt_type_mix *mix,
                                    pt_error *error) {
    outline *self = pt_allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    self->engine = (pt_engine){&calls,
                               {.architecture = plan->family->architecture,
                                .vocabulary = plan->vocabulary,
                                .trained_context = plan->context}};
    self->model = (pt_model){.layer_count = plan->layers,
                             .width = plan->width,
                             .feed_forward = plan->feed_forward,
                             .heads = plan->heads,
                             .kv_heads = plan->kv_heads,
                             .head_size = plan->head_size,
                             .trained_context = plan->context,
                             .vocabulary = plan->vocabulary,
                             .rope.pairs = plan->head_size / 2,
                             .layers = pt_allocate(plan->layers, sizeof(pt_layer), error)};
    size_t count;
    pt_tensor_plan *tensors = self->model.layers ? pt_plan_tensors(plan, &count, error) : NULL;
    if (!tensors) {
        close_outline(&self->engine);
        return NULL;
    }
    set_matrices(self, plan, mix, tensors, count);
    free(tensors);
    return &self->engine;
}
