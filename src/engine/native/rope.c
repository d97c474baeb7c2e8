#include "engine/native/rope.h"

#include <math.h>

typedef struct settings {
    float base;
    pt_span scaling;
    float factor;
    float magnitude;
    uint32_t original_context;
    float fast_turns, slow_turns;
} settings;

typedef struct key {
    char text[96];
} key;

static key key_of(const pt_family_plan *family, const char *name) {
    key result;
    snprintf(result.text, sizeof result.text, "%s.%s", family->architecture, name);
    return result;
}

static bool read_settings(settings *into, const pt_gguf *file, const pt_family_plan *family,
                          pt_error *error) {
    *into = (settings){10000, pt_span_of("linear"), 1, 1, 0, 32, 1};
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
    };
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        key name = key_of(family, numbers[i].name);
        float value = 0; // Zero in a file also means the default.
        if (!pt_gguf_get_float(file, name.text, PT_OPTIONAL, &value, error))
            return false;
        if (value < 0 || !isfinite(value))
            return PT_FAIL(error, "%s: %s is %g, and must be positive", pt_gguf_path(file),
                           name.text, (double)value);
        if (value > 0)
            *numbers[i].value = value;
    }
    return pt_gguf_get_string(file, key_of(family, "rope.scaling.type").text, PT_OPTIONAL,
                              &into->scaling, error) &&
           pt_gguf_get_u32(file, key_of(family, "context_length").text, PT_REQUIRED,
                           &into->original_context, error) &&
           pt_gguf_get_u32(file, key_of(family, "rope.scaling.original_context_length").text,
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

bool pt_rope_read(pt_rope *rope, const pt_gguf *file, const pt_family_plan *family, size_t size,
                  const float *divisors, pt_error *error) {
    settings given;
    if (!read_settings(&given, file, family, error))
        return false;
    bool yarn = pt_span_is(given.scaling, "yarn");
    if (pt_span_is(given.scaling, "none"))
        given.factor = 1;
    else if (!yarn && !pt_span_is(given.scaling, "linear"))
        return PT_REFUSE(error, PT_CAUSE_UNSUPPORTED,
                         "%s: the RoPE scaling '%.*s' is not none, linear or yarn",
                         pt_gguf_path(file), PT_SPAN_ARGUMENTS(given.scaling));
    if (size % 2)
        return PT_FAIL(error, "%s: RoPE turns %zu values of a head, which is not an even number",
                       pt_gguf_path(file), size);

    rope->pairs = size / 2;
    rope->neighbours = family->rotates_neighbours;
    rope->magnitude = given.magnitude * (yarn ? 1 + 0.1F * logf(fmaxf(given.factor, 1)) : 1);
    for (size_t pair = 0; pair < rope->pairs; pair++) {
        double frequency = pow(given.base, -2.0 * (double)pair / (double)size);
        double stretched = yarn ? yarn_stretched_share(&given, size, pair) : 1;
        frequency *= stretched / given.factor + (1 - stretched);
        rope->frequencies[pair] = (float)(divisors ? frequency / divisors[pair] : frequency);
        if (!isfinite(rope->frequencies[pair]))
            return PT_FAIL(error, "%s: RoPE pair %zu has no finite frequency", pt_gguf_path(file),
                           pair);
    }
    return true;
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
