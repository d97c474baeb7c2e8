// Choosing a context and a cache that memory holds. Each `engine` needs only to be prepared.
#pragma once

#include "engine/engine.h"

typedef struct pt_fit {
    size_t context;
    pt_kv_type kv_type;
    pt_footprint footprint;
    pt_fit_verdict verdict;
    bool closing_apps_helps; // With them closed, the verdict would be better.
} pt_fit;

pt_fit pt_fit_estimate(const pt_engine *engine, const pt_config *config, pt_memory memory);

// "Fits", "Tight fit" or "Too big".
const char *pt_fit_verdict_name(pt_fit_verdict verdict);

// The longest context, up to the trained one, that fits both in `share_percent` of all memory and
// in what is free; but at least a short one.
size_t pt_fit_auto_context(const pt_engine *engine, const pt_config *config, pt_memory memory,
                           size_t share_percent);

// What may give way when a config is too big. A measurement lets nothing.
typedef struct pt_fit_leeway {
    bool kv_type;
    bool context;
    bool device; // One that a flag names, to the CPU, when it fails.
} pt_fit_leeway;

// Leaves a config that is not too big as it is, with an empty message in `change`. Otherwise it
// tries the compact cache, then shorter contexts, and says in `change` what it did.
bool pt_fit_shrink(const pt_engine *engine, pt_config *config, pt_memory memory,
                   pt_fit_leeway leeway, pt_error *change, pt_error *error);
