#include "gguf/model_plan.h"

#include <stdlib.h>

static pt_mixer mixer_of(const pt_model_plan *model, uint32_t layer) {
    size_t period = strlen(model->mixers);
    return period ? (pt_mixer)model->mixers[layer % period] : PT_MIX_ATTENTION;
}

static uint32_t unless_zero(uint32_t value, uint32_t usual) {
    return value ? value : usual;
}

static uint32_t head_size_of(const pt_model_plan *model, pt_mixer mixer) {
    return unless_zero(mixer == PT_MIX_WINDOW ? model->window.head_size : 0, model->head_size);
}

// A layer that shares reads the last one of its kind that does not.
static uint32_t keeper_of(const pt_model_plan *model, uint32_t layer) {
    uint32_t own = model->layers - model->shared.layers;
    for (uint32_t keeper = own; layer >= own && keeper-- > 0;)
        if (mixer_of(model, keeper) == mixer_of(model, layer))
            return keeper;
    return layer;
}

pt_layer_plan pt_plan_layer(const pt_model_plan *model, uint32_t layer) {
    pt_layer_plan plan = {.mixer = mixer_of(model, layer),
                          .feed_forward = model->feed_forward,
                          .keeper = keeper_of(model, layer)};
    if (plan.keeper != layer)
        plan.feed_forward = unless_zero(model->shared.feed_forward, model->feed_forward);
    if (pt_is_recurrent(plan.mixer))
        return plan;
    plan.kv_heads =
        unless_zero(plan.mixer == PT_MIX_WINDOW ? model->window.kv_heads : 0, model->kv_heads);
    plan.head_size = head_size_of(model, plan.mixer);
    uint32_t period = model->family->unrotated_period;
    plan.has_rope = !period || (layer + 1) % period;
    return plan;
}

uint32_t pt_plan_rotated(const pt_model_plan *model, pt_mixer mixer) {
    return unless_zero(mixer == PT_MIX_WINDOW ? model->window.rotated : model->rotated,
                       head_size_of(model, mixer));
}

void pt_vocabulary_plan_free(pt_vocabulary_plan *vocabulary) {
    free(vocabulary->tokens);
    free(vocabulary->types);
    free(vocabulary->scores);
    free(vocabulary->merges);
    free(vocabulary->text);
}
