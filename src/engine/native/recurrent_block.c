// A recurrent mixer in a pass. It cannot go back, so the pass copies its state where a snapshot is
// wanted, and runs a draft on a copy. The tokens of a draft that are confirmed go through again.
#include "engine/native/blocks.h"

static const pt_layer_state *state_of(const pt_pass *pass, const pt_layer *layer) {
    return &pass->state.layers[layer - pass->model->layers];
}

static pt_rows inputs_of(const pt_pass *pass, const pt_layer *layer) {
    return pass->drafted ? state_of(pass, layer)->drafted : pass->work.projected;
}

static size_t part_start(const pt_pass *pass, const pt_layer *layer, size_t part) {
    return state_of(pass, layer)->start + part * pass->recurrence.part_floats;
}

static void advance(const pt_stage *stage, size_t part, size_t worker, float *state,
                    pt_range tokens) {
    const pt_pass *pass = stage->pass;
    pt_recurrence_advance(&(pt_run){pass->model, &pass->kernels, stage->layer, part, state,
                                    pass->work.scratches[worker].recurrent,
                                    pt_rows_from(inputs_of(pass, stage->layer), tokens.first),
                                    pt_rows_from(pass->work.mixed, tokens.first), tokens.count});
}

static void mix_part(const void *context, size_t part, size_t worker) {
    const pt_stage *stage = context;
    const pt_pass *pass = stage->pass;
    size_t start = part_start(pass, stage->layer, part);
    size_t bytes = pass->recurrence.part_floats * sizeof(float);
    float *state = pass->state.recurrent + start;
    if (pass->position == 0)
        memset(state, 0, bytes);

    size_t certain = stage->tokens.count - pass->drafted;
    size_t done = 0;
    for (size_t i = 0; i < pass->state.snapshot_count; i++) {
        pt_snapshot snapshot = pass->state.snapshots[i];
        if (snapshot.position <= pass->position || snapshot.position > pass->position + certain)
            continue;
        size_t cut = snapshot.position - pass->position;
        advance(stage, part, worker, state, (pt_range){done, cut - done});
        memcpy((float *)snapshot.data + start, state, bytes);
        done = cut;
    }
    advance(stage, part, worker, state, (pt_range){done, certain - done});
    if (pass->drafted)
        advance(stage, part, worker, memcpy(pass->work.scratches[worker].trial_state, state, bytes),
                (pt_range){certain, pass->drafted});
}

static const uint8_t *part_state(const void *context, size_t part) {
    const pt_stage *stage = context;
    return (const uint8_t *)(stage->pass->state.recurrent +
                             part_start(stage->pass, stage->layer, part));
}

void pt_plan_recurrence(pt_pass *pass, const pt_layer *layer, pt_range all, pt_range wanted) {
    pt_plan_mixer_inputs(pass, layer, all, inputs_of(pass, layer), 0, PT_MIXER_INPUTS);
    pt_plan_step(pass, mix_part, (pt_stage){.layer = layer, .tokens = all}, pass->recurrence.parts)
        ->reads = part_state;
    if (wanted.count)
        pt_plan_mixer_output(pass, layer, wanted);
}

static void confirm_part(const void *context, size_t part, size_t worker) {
    const pt_stage *stage = context;
    const pt_pass *pass = stage->pass;
    advance(stage, part, worker, pass->state.recurrent + part_start(pass, stage->layer, part),
            stage->tokens);
}

void pt_plan_confirmation(pt_pass *pass, const pt_layer *layer, pt_range tokens) {
    pt_plan_step(pass, confirm_part, (pt_stage){.layer = layer, .tokens = tokens},
                 pass->recurrence.parts);
}
