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
    sum.rest +=
        (size_t)self->model.plan.vocabulary * TOKENIZER_BYTES_A_TOKEN + PT_NATIVE_PROGRAM_BYTES;
    return sum;
}

static const pt_engine_calls calls = {.close = close_outline, .footprint = footprint};

static void set_matrices(outline *self, const pt_type_mix *mix, const pt_tensor_plan *tensors,
                         size_t count) {
    pt_engine_info *info = &self->engine.info;
    for (const pt_tensor_plan *tensor = tensors; tensor < tensors + count; tensor++) {
        pt_tensor stored = {.type = pt_type_mix_choose(mix, &self->model.plan, tensor)};
        size_t bytes = pt_type_bytes(stored.type, tensor->rows * tensor->row_length);
        info->weight_bytes += bytes;
        if (pt_is_matrix(tensor))
            pt_model_place_matrix(&self->model, tensor, &stored);
        bool is_table = pt_is_matrix(tensor) && !pt_model_linear_for(&self->model, tensor);
        info->decode_bytes += is_table ? 0 : bytes;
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
    size_t count;
    pt_tensor_plan *tensors =
        pt_model_create(&self->model, plan, error) ? pt_plan_tensors(plan, &count, error) : NULL;
    if (!tensors) {
        close_outline(&self->engine);
        return NULL;
    }
    set_matrices(self, mix, tensors, count);
    free(tensors);
    return &self->engine;
}
