#include "tune/fit.h"

#include "base/numbers.h"

enum { CONTEXT_STEP = 256, LEAST_AUTO_CONTEXT = 1024 };

// What is free once every app is closed; the system keeps the rest.
enum { PERCENT_FOR_APPS = 75 };

const char *pt_fit_verdict_name(pt_fit_verdict verdict) {
    static const char *const names[] = {"Fits", "Tight fit", "Too big"};
    return names[verdict];
}

pt_fit pt_fit_estimate(const pt_engine *engine, const pt_config *config, pt_memory memory) {
    pt_fit fit = {.context = config->context,
                  .kv_type = config->kv_type,
                  .footprint = pt_engine_footprint(engine, config)};
    fit.verdict = pt_fit_judge(fit.footprint, memory);
    memory.available_bytes = memory.total_bytes / 100 * PERCENT_FOR_APPS;
    fit.closing_apps_helps = pt_fit_judge(fit.footprint, memory) < fit.verdict;
    return fit;
}

// The config's own context if `bytes` hold it, else the most whole steps that they hold, or 0.
static size_t longest_context(const pt_engine *engine, pt_config config, uint64_t bytes) {
    size_t most = config.context;
    size_t held = 0;
    size_t too_many = pt_divide_up(most, CONTEXT_STEP) + 1;
    while (held + 1 < too_many) {
        size_t steps = (held + too_many) / 2;
        config.context = pt_min(steps * CONTEXT_STEP, most);
        if (pt_footprint_total(pt_engine_footprint(engine, &config)) <= bytes)
            held = steps;
        else
            too_many = steps;
    }
    return pt_min(held * CONTEXT_STEP, most);
}

size_t pt_fit_auto_context(const pt_engine *engine, const pt_config *config, pt_memory memory,
                           size_t share_percent) {
    if (memory.total_bytes == 0)
        return pt_config_context(&(pt_config){0}, pt_engine_describe(engine)->trained_context);
    pt_config trained = *config;
    trained.context = pt_engine_describe(engine)->trained_context;
    uint64_t bytes =
        pt_min(memory.total_bytes / 100 * share_percent, pt_fit_limit(memory, PT_FITS));
    return pt_max(longest_context(engine, trained, bytes),
                  pt_min(LEAST_AUTO_CONTEXT, trained.context));
}

static void describe_lack(const pt_fit *fit, pt_memory memory, pt_error *message) {
    pt_error_set(message,
                 "a context of %zu with the %s cache needs %.0f MB, too much for the %.0f MB that "
                 "are free%s",
                 fit->context, pt_kv_type_name(fit->kv_type),
                 (double)pt_footprint_total(fit->footprint) / 1e6,
                 (double)memory.available_bytes / 1e6,
                 fit->closing_apps_helps ? " (closing other apps would help)" : "");
}

static bool refuse(const pt_engine *engine, const pt_config *least, pt_memory memory,
                   pt_error *error) {
    pt_fit fit = pt_fit_estimate(engine, least, memory);
    describe_lack(&fit, memory, error);
    pt_error_prefix(error, "too big for memory, with %.0f MB of weights",
                    (double)fit.footprint.weights / 1e6);
    error->cause = PT_CAUSE_TOO_BIG;
    return false;
}

bool pt_fit_shrink(const pt_engine *engine, pt_config *config, pt_memory memory,
                   pt_fit_leeway leeway, pt_error *change, pt_error *error) {
    *change = (pt_error){0};
    pt_config smaller = *config;
    smaller.context = pt_config_context(config, pt_engine_describe(engine)->trained_context);
    pt_fit asked = pt_fit_estimate(engine, &smaller, memory);
    if (asked.verdict != PT_TOO_BIG)
        return true;
    if (leeway.kv_type)
        smaller.kv_type = PT_KV_Q8;
    if (leeway.context) {
        size_t longest = longest_context(engine, smaller, pt_fit_limit(memory, PT_TIGHT_FIT));
        smaller.context = longest ? longest : pt_min(smaller.context, CONTEXT_STEP);
    }
    if (pt_fit_estimate(engine, &smaller, memory).verdict == PT_TOO_BIG)
        return refuse(engine, &smaller, memory, error);
    describe_lack(&asked, memory, change);
    pt_error_set(change, "%s; using a context of %zu with the %s cache", change->message,
                 smaller.context, pt_kv_type_name(smaller.kv_type));
    *config = smaller;
    return true;
}
