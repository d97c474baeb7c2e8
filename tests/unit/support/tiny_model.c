#include "support/tiny_model.h"

#include <math.h>
#include <string.h>

#include "base/random.h"
#include "support/check.h"

static void add_kinds_of_layer(pt_model_plan *model) {
    if (model->family->has_windows) {
        memcpy(model->mixers, "WA", sizeof "WA");
        model->window.size = TINY_WINDOW;
        model->window.rope_base = 1e3F;
    }
    if (model->family == &pt_plan_gemma4) {
        model->layers = 4;
        model->shared.layers = 2;
        model->layer_input = 32;
    }
    if (model->family->recurrence) {
        model->layers = 3;
        model->taps = 3;
        memcpy(model->mixers, "CAC", sizeof "CAC");
    }
    if (model->family == &pt_plan_qwen35) {
        memcpy(model->mixers, "DAD", sizeof "DAD");
        model->delta.key_heads = 1;
        model->delta.value_heads = 2;
        model->delta.head_size = 64;
    }
}

pt_stand_in_shape tiny_shape(const pt_family_plan *family) {
    pt_model_plan model = {
        .name = "tiny",
        .family = family,
        .layers = 2,
        .width = 64,
        .feed_forward = 96,
        .heads = 2,
        .kv_heads = 1,
        .head_size = 32,
        .vocabulary = TINY_VOCABULARY,
        .context = 96,
        .norm_epsilon = 1e-6F,
        .rope = {.base = 1e4F},
    };
    add_kinds_of_layer(&model);
    return (pt_stand_in_shape){.model = model, .pre_tokenizer = "qwen2"};
}

pt_path write_tiny(void **state, const char *name, pt_stand_in_shape shape, const char *quant) {
    pt_error error;
    pt_path path = scratch_path(state, name);
    const pt_type_mix *mix = pt_type_mix_find(pt_span_of(quant), &error);
    assert_succeeded(mix && pt_stand_in_write(&shape, mix, path.text, NULL, &error), &error);
    return path;
}

pt_config tiny_config(pt_tier tier, pt_kv_type kv_type, size_t batch) {
    return (pt_config){.tier = tier,
                       .prefill.threads = 1,
                       .decode.threads = 1,
                       .kv_type = kv_type,
                       .context = TINY_TEXT,
                       .batch = batch};
}

void for_each_config(const char *path, void (*check)(const char *path, pt_config config)) {
    for (pt_tier tier = 0; tier < PT_TIER_COUNT; tier++)
        for (pt_kv_type kv_type = 0; kv_type < PT_KV_TYPE_COUNT; kv_type++)
            if (pt_tier_runs_on(tier, pt_features_here()))
                check(path, tiny_config(tier, kv_type, 64));
}

pt_tokens tiny_text(size_t first, size_t end) {
    static pt_token tokens[TINY_TEXT];
    pt_random random = {7};
    for (size_t i = 0; i < TINY_TEXT; i++)
        tokens[i] = (pt_token)(pt_random_next(&random) % TINY_VOCABULARY);
    return (pt_tokens){tokens + first, end - first};
}

void keep_logits(void *rows, size_t position, const float *logits) {
    // Equal bits would prove nothing about NaNs or zeros.
    for (size_t i = 0; i < TINY_VOCABULARY; i++)
        if (!isnormal(logits[i]))
            fail_msg("logit %zu after position %zu is %g", i, position, (double)logits[i]);
    memcpy((float *)rows + position * TINY_VOCABULARY, logits, TINY_VOCABULARY * sizeof *logits);
}

pt_engine *open_engine(const char *path, pt_config config, const char *cache_folder) {
    pt_error error;
    pt_engine *engine = pt_native_engine_open(path, &config, cache_folder, NULL, &error);
    assert_succeeded(engine, &error);
    return engine;
}
