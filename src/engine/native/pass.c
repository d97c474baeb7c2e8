#include "engine/native/pass.h"

#include <stdlib.h>

#include "engine/native/blocks.h"

enum { STEPS_OUTSIDE_LAYERS = 3 };

bool pt_pass_create(pt_pass *pass, const pt_model *model, const pt_config *config,
                    pt_error *error) {
    *pass = (pt_pass){.model = model};
    pt_kernels_init(&pass->kernels, config->tier);
    size_t steps = (size_t)model->layer_count * PT_LAYER_STEPS + STEPS_OUTSIDE_LAYERS;
    pass->steps = pt_allocate(steps, sizeof *pass->steps, error);
    pass->stages = pt_allocate(steps, sizeof *pass->stages, error);
    return pass->steps && pass->stages &&
           pt_kv_cache_create(&pass->cache, model, config->kv_type, config->context, error) &&
           pt_workspace_create(&pass->work, model, &pass->cache, config->batch,
                               pt_max(config->prefill.threads, config->decode.threads), error);
}

void pt_pass_free(pt_pass *pass) {
    free(pass->steps);
    free(pass->stages);
    pt_kv_cache_free(&pass->cache);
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
    pt_model_embed(pass->model, (size_t)pass->tokens[token], pt_row(pass->work.residual, token));
    pt_rope_turns(&pass->model->rope, pass->position + token, pt_row(pass->work.turns, token));
}

void pt_pass_plan_batch(pt_pass *pass, pt_tokens batch, size_t position, size_t wanted) {
    pass->tokens = batch.items;
    pass->position = position;
    pt_range all = {0, batch.count};
    pt_plan_step(pass, embed_token, (pt_stage){0}, batch.count);
    for (size_t index = 0; index < pass->model->layer_count; index++) {
        const pt_layer *layer = &pass->model->layers[index];
        bool is_last = index + 1 == pass->model->layer_count;
        pt_range onward = is_last ? (pt_range){batch.count - wanted, wanted} : all;
        pt_plan_attention(pass, layer, all, onward);
        if (onward.count)
            pt_plan_feed_forward(pass, layer, onward);
    }
}

void pt_pass_plan_logits(pt_pass *pass, pt_range tokens) {
    const pt_model *model = pass->model;
    pt_stage stage =
        pt_plan_input(pass, pass->work.residual, model->output_norm, tokens, &model->output, 1);
    stage.outputs[0] = pass->work.logits;
    pt_plan_products(pass, stage);
}

bool pt_pass_run(pt_pass *pass, pt_pool *pool, const pt_progress_part *progress, pt_error *error) {
    size_t count = pass->step_count;
    pass->step_count = 0;
    return pt_pool_run(pool, pass->steps, count, progress, error);
}
