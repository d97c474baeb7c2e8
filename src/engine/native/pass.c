#include "engine/native/pass.h"

#include <stdlib.h>

#include "engine/native/blocks.h"

enum { STEPS_OUTSIDE_LAYERS = 3 };

bool pt_pass_create(pt_pass *pass, const pt_model *model, const pt_config *config,
                    pt_error *error) {
    *pass =
        (pt_pass){.model = model,
                  .ropes = {pt_ropes_choose(&model->ropes, config->context), &model->ropes.window},
                  .recurrence = pt_recurrence_of(&model->plan)};
    pt_kernels_init(&pass->kernels, config->tier);
    size_t steps = (size_t)model->plan.layers * PT_LAYER_STEPS + STEPS_OUTSIDE_LAYERS;
    pass->steps = pt_allocate(steps, sizeof *pass->steps, error);
    pass->stages = pt_allocate(steps, sizeof *pass->stages, error);
    return pass->steps && pass->stages && pt_state_create(&pass->state, model, config, error) &&
           pt_workspace_create(&pass->work, model, config, error);
}

void pt_pass_free(pt_pass *pass) {
    free(pass->steps);
    free(pass->stages);
    pt_state_free(&pass->state);
    pt_workspace_free(&pass->work);
    *pass = (pt_pass){0};
}

pt_step *pt_plan_step(pt_pass *pass, pt_stage_function *run, pt_stage stage, size_t items) {
    size_t index = pass->step_count++;
    stage.pass = pass;
    pass->stages[index] = stage;
    pass->steps[index] = (pt_step){.run = run, .context = &pass->stages[index], .items = items};
    return &pass->steps[index];
}

static void embed_token(const void *context, size_t token, size_t worker) {
    (void)worker;
    const pt_pass *pass = ((const pt_stage *)context)->pass;
    const pt_workspace *work = &pass->work;
    float *residual = pt_row(work->residual, token);
    pt_model_embed(pass->model, (size_t)pass->tokens[token], residual);
    if (pass->model->plan.layer_input)
        memcpy(pt_row(work->embedded, token), residual, pass->model->plan.width * sizeof(float));
    for (size_t kind = 0; kind < PT_ROPE_KINDS && pass->ropes[kind]->pairs; kind++)
        pt_rope_turns(pass->ropes[kind], pass->position + token, pt_row(work->turns[kind], token));
}

void pt_pass_plan_batch(pt_pass *pass, pt_tokens batch, size_t position, size_t wanted,
                        size_t drafted) {
    const pt_model *model = pass->model;
    pass->tokens = batch.items;
    pass->position = position;
    pass->drafted = drafted;
    pt_plan_step(pass, embed_token, (pt_stage){0}, batch.count);
    size_t last_keeper = pt_model_last_keeper(model);
    pt_range tokens = {0, batch.count};
    for (size_t index = 0; index < model->plan.layers && tokens.count; index++) {
        const pt_layer *layer = &model->layers[index];
        pt_range onward = index == last_keeper ? (pt_range){batch.count - wanted, wanted} : tokens;
        if (pt_is_recurrent(layer->plan.mixer))
            pt_plan_recurrence(pass, layer, tokens, onward);
        else
            pt_plan_attention(pass, layer, tokens, onward);
        tokens = onward;
        if (tokens.count)
            pt_plan_feed_forward(pass, layer, tokens);
        if (tokens.count && model->plan.layer_input)
            pt_plan_layer_input(pass, layer, tokens);
    }
}

void pt_pass_plan_confirmation(pt_pass *pass, size_t first, size_t end) {
    const pt_model *model = pass->model;
    for (const pt_layer *layer = model->layers; layer < model->layers + model->plan.layers; layer++)
        if (pt_is_recurrent(layer->plan.mixer))
            pt_plan_confirmation(pass, layer, (pt_range){first - pass->position, end - first});
}

void pt_pass_plan_logits(pt_pass *pass, pt_range tokens) {
    const pt_model *model = pass->model;
    pt_stage stage = pt_plan_input(pass, pass->work.residual, model->vectors[PT_TENSOR_OUTPUT_NORM],
                                   tokens, &model->output, 1);
    stage.outputs[0] = pass->work.logits;
    stage.cap = model->plan.logit_cap;
    pt_plan_products(pass, stage);
}

bool pt_pass_run(pt_pass *pass, pt_pool *pool, const pt_progress_part *progress, pt_error *error) {
    size_t count = pass->step_count;
    pass->step_count = 0;
    return pt_pool_run(pool, pass->steps, count, progress, error);
}
