#include "engine/native/rope.h"

#include <math.h>

typedef struct settings {
    float base;
    pt_span scaling;
    float factor;
    float magnitude;
    uint32_t original_context;
    float fast_turns, slow_turns;
    float yarn_discount, sharpening;
} settings;

static bool read_settings(settings *into, const pt_gguf *file, const pt_family_plan *family,
                          pt_error *error) {
    *into = (settings){10000, pt_span_of("linear"), 1, 1, 0, 32, 1, 0, 0};
    const struct {
        const char *name;
        float *value;
    } numbers[] = {
        {"rope.freq_base", &into->base},
        {"rope.scale_linear", &into->factor},
        {"rope.scaling.factor", &into->factor},
        {"rope.scaling.attn_factor", &into->magnitude},
        {"rope.scaling.yarn_beta_fast", &into->fast_turns},
        {"rope.scaling.yarn_beta_slow", &into->slow_turns},
        {"rope.scaling.yarn_log_multiplier", &into->yarn_discount},
        {"attention.temperature_scale", &into->sharpening},
    };
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        pt_family_key name = pt_family_key_of(family, numbers[i].name);
        float value = 0; // Zero in a file also means the default.
        if (!pt_gguf_get_float(file, name.text, PT_OPTIONAL, &value, error))
            return false;
        if (value < 0 || !isfinite(value))
            return PT_FAIL(error, "%s: %s is %g, and must be positive", pt_gguf_path(file),
                           name.text, (double)value);
        if (value > 0)
            *numbers[i].value = value;
    }
    return pt_gguf_get_string(file, pt_family_key_of(family, "rope.scaling.type").text, PT_OPTIONAL,
                              &into->scaling, error) &&
           pt_gguf_get_u32(file, pt_family_key_of(family, "context_length").text, PT_REQUIRED,
                           &into->original_context, error) &&
           pt_gguf_get_u32(file,
                           pt_family_key_of(family, "rope.scaling.original_context_length").text,
                           PT_OPTIONAL, &into->original_context, error);
}

// The pair that makes `turns` full turns over the original context.
static double pair_with_turns(const settings *given, size_t size, double turns) {
    return (double)size * log(given->original_context / (turns * 2 * M_PI)) /
           (2 * log((double)given->base));
}

// YaRN leaves the fast pairs as they were trained, stretches the slow ones, and blends between.
static double yarn_stretched_share(const settings *given, size_t size, size_t pair) {
    double low = fmax(0, floor(pair_with_turns(given, size, given->fast_turns)));
    double high = fmin((double)size - 1, ceil(pair_with_turns(given, size, given->slow_turns)));
    return fmin(1, fmax(0, ((double)pair - low) / fmax(0.001, high - low)));
}

static float yarn_magnitude(const settings *given) {
    float growth = 0.1F * logf(fmaxf(given->factor, 1));
    return (1 + growth) / (1 + growth * given->yarn_discount);
}

static bool make_rope(pt_rope *rope, const pt_gguf *file, const settings *given, size_t size,
                      const float *divisors, pt_error *error) {
    if (size % 2)
        return PT_FAIL(error, "%s: RoPE turns %zu values of a head, which is not an even number",
                       pt_gguf_path(file), size);
    bool yarn = pt_span_is(given->scaling, "yarn");
    rope->pairs = size / 2;
    rope->magnitude = given->magnitude * (yarn ? yarn_magnitude(given) : 1);
    for (size_t pair = 0; pair < rope->pairs; pair++) {
        double frequency = pow(given->base, -2.0 * (double)pair / (double)size);
        double stretched = yarn ? yarn_stretched_share(given, size, pair) : 1;
        frequency *=
            (stretched / given->factor + (1 - stretched)) / (divisors ? divisors[pair] : 1);
        // A huge divisor stops a pair, and must not leave slow subnormal sines.
        rope->frequencies[pair] = fabs(frequency) < 1e-20 ? 0 : (float)frequency;
        if (!isfinite(rope->frequencies[pair]))
            return PT_FAIL(error, "%s: RoPE pair %zu has no finite frequency", pt_gguf_path(file),
                           pair);
    }
    return true;
}

bool pt_ropes_read(pt_ropes *ropes, const pt_gguf *file, const pt_model_plan *plan,
                   const float *usual_divisors, const float *extended_divisors, pt_error *error) {
    settings given;
    if (!read_settings(&given, file, plan->family, error))
        return false;
    if (pt_span_is(given.scaling, "none") || pt_span_is(given.scaling, "longrope"))
        given.factor = 1;
    else if (!pt_span_is(given.scaling, "yarn") && !pt_span_is(given.scaling, "linear"))
        return PT_REFUSE(error, PT_CAUSE_UNSUPPORTED,
                         "%s: the RoPE scaling '%.*s' is not none, linear, yarn or longrope",
                         pt_gguf_path(file), PT_SPAN_ARGUMENTS(given.scaling));

    pt_rope start = {.neighbours = plan->family->rotates_neighbours};
    *ropes = (pt_ropes){start, start, start, given.original_context, given.sharpening};
    settings local = {.base = plan->window.rope_base, .factor = 1, .magnitude = given.magnitude};
    size_t size = pt_plan_rotated(plan, PT_MIX_ATTENTION);
    return make_rope(&ropes->usual, file, &given, size, usual_divisors, error) &&
           make_rope(&ropes->extended, file, &given, size, extended_divisors, error) &&
           (!plan->family->has_windows ||
            make_rope(&ropes->window, file, &local, pt_plan_rotated(plan, PT_MIX_WINDOW), NULL,
                      error));
}

const pt_rope *pt_ropes_choose(const pt_ropes *ropes, size_t context) {
    bool differs = false;
    for (size_t pair = 0; pair < ropes->usual.pairs; pair++)
        differs |= ropes->extended.frequencies[pair] != ropes->usual.frequencies[pair];
    return differs && context > ropes->original_context ? &ropes->extended : &ropes->usual;
}

float pt_ropes_query_scale(const pt_ropes *ropes, size_t position) {
    if (ropes->sharpening == 0 || ropes->original_context == 0)
        return 1;
    size_t contexts = position / ropes->original_context;
    return 1 + ropes->sharpening * log1pf((float)contexts);
}

void pt_rope_turns(const pt_rope *rope, size_t position, float *turns) {
    for (size_t pair = 0; pair < rope->pairs; pair++) {
        float angle = (float)position * rope->frequencies[pair];
        turns[pair] = cosf(angle) * rope->magnitude;
        turns[rope->pairs + pair] = sinf(angle) * rope->magnitude;
    }
}

static inline void turn_pairs(size_t pairs, const float *restrict turns, float *restrict head,
                              size_t step, size_t partner) {
    for (size_t pair = 0; pair < pairs; pair++) {
        float x = head[pair * step];
        float y = head[pair * step + partner];
        head[pair * step] = x * turns[pair] - y * turns[pairs + pair];
        head[pair * step + partner] = x * turns[pairs + pair] + y * turns[pair];
    }
}

void pt_rope_apply(const pt_rope *rope, const float *restrict turns, float *restrict head) {
    if (rope->neighbours)
        turn_pairs(rope->pairs, turns, head, 2, 1);
    else
        turn_pairs(rope->pairs, turns, head, 1, rope->pairs);
}
