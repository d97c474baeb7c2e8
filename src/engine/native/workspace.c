#include "engine/native/workspace.h"

#include "engine/native/recurrence.h"

// The most that any layer needs of each.
typedef struct widths {
    size_t projected, mixed, hidden, parts, part_values;
} widths;

static widths measure_layers(const pt_model *model, size_t context) {
    size_t own_input = pt_round_up(model->plan.layer_input, PT_CHUNK_ROWS);
    widths most = {.projected = 2 * own_input, .mixed = own_input};
    for (const pt_layer *layer = model->layers; layer < model->layers + model->plan.layers;
         layer++) {
        most.projected = pt_max(most.projected, pt_layer_input_start(layer, PT_MIXER_INPUTS));
        most.mixed = pt_max(most.mixed, layer->linears[PT_MIXER_OUTPUT].matrix.columns);
        most.hidden = pt_max(most.hidden, layer->plan.feed_forward);
        size_t part = pt_attention_part(&layer->plan);
        size_t seen = layer->plan.mixer == PT_MIX_WINDOW
                          ? pt_min(context, model->plan.window.size + PT_SHORT_BATCH + part)
                          : context;
        size_t parts = pt_divide_up(seen, part);
        most.parts = pt_max(most.parts, parts);
        most.part_values =
            pt_max(most.part_values, parts * pt_round_up(layer->plan.head_size, PT_CHUNK_ROWS));
    }
    return most;
}

static void divide(pt_workspace *work, pt_arena *from, const pt_model *model,
                   const pt_config *config) {
    const pt_model_plan *plan = &model->plan;
    size_t batch = config->batch;
    widths most = measure_layers(model, config->context);
    pt_recurrence recurrence = pt_recurrence_of(plan);
    size_t groups = pt_groups_in(pt_max(pt_max(plan->width, most.mixed), most.hidden));
    size_t workers = pt_max(config->prefill.threads, config->decode.threads);
    for (pt_scratch *own = work->scratches; own < work->scratches + workers; own++) {
        own->attention = pt_take(from, 1, sizeof *own->attention);
        own->input = pt_take(from, 1, sizeof *own->input);
        own->normalized = pt_take_rows(from, PT_SHORT_BATCH, plan->width);
        own->blocks = pt_take(from, groups * PT_SHORT_BATCH * PT_GROUP_BLOCKS, sizeof *own->blocks);
        own->gated = pt_take(from, 2 * batch * PT_CHUNK_ROWS, sizeof *own->gated);
        own->recurrent = pt_take(from, recurrence.scratch_floats, sizeof(float));
        own->trial_state = pt_take(from, recurrence.part_floats, sizeof(float));
    }

    work->residual = pt_take_rows(from, batch, plan->width);
    work->normalized = pt_take_rows(from, batch, plan->width);
    work->embedded = pt_take_rows(from, plan->layer_input ? batch : 0, plan->width);
    work->turns[0] = pt_take_rows(from, batch, pt_plan_rotated(plan, PT_MIX_ATTENTION));
    work->turns[1] = pt_take_rows(from, plan->family->has_windows ? batch : 0,
                                  pt_plan_rotated(plan, PT_MIX_WINDOW));

    // The mixer is over before the feed-forward block starts, so they share their memory.
    pt_arena shared = *from;
    work->hidden = pt_take_rows(&shared, batch, most.hidden);
    work->projected = pt_take_rows(from, batch, most.projected);
    work->mixed = pt_take_rows(from, batch, most.mixed);
    from->used = pt_max(from->used, shared.used);

    size_t token_groups = groups * pt_round_up(batch, 2);
    work->input.codes = pt_take(from, token_groups, PT_GROUP_COLUMNS);
    work->input.scales = pt_take(from, token_groups, sizeof(pt_row_scale));
    work->input.blocks = pt_take(from, token_groups * PT_GROUP_BLOCKS, sizeof(pt_block));

    size_t queries = (size_t)PT_SHORT_BATCH * plan->heads;
    work->part_results = pt_take(from, queries * most.part_values, sizeof(float));
    work->part_softmax = pt_take(from, queries * most.parts, sizeof(pt_softmax));
    work->logits = pt_take_rows(from, PT_LOGIT_ROWS, plan->vocabulary);
}

size_t pt_workspace_bytes(const pt_model *model, const pt_config *config) {
    pt_workspace work;
    pt_arena sizing = {0};
    divide(&work, &sizing, model, config);
    return sizing.used - (PT_LOGIT_ROWS - PT_SHORT_BATCH) * work.logits.stride * sizeof(float);
}

bool pt_workspace_create(pt_workspace *work, const pt_model *model, const pt_config *config,
                         pt_error *error) {
    *work = (pt_workspace){0};
    pt_arena sizing = {0};
    divide(work, &sizing, model, config);
    if (!pt_pages_allocate(&work->pages, sizing.used, "a batch", error))
        return false;
    divide(work, &(pt_arena){work->pages.data, 0}, model, config);
    return true;
}

void pt_workspace_free(pt_workspace *work) {
    pt_pages_free(&work->pages);
}
