// A setup against this device's memory: the stored choices, the report and opening its engine.
#pragma once

#include "tune/fit.h"
#include "tune/setup.h"

// For the context where there is a number: the longest that memory holds, and the trained one.
enum { PT_CONTEXT_AUTO = 0, PT_CONTEXT_MAX = PT_MAX_CONTEXT + 1 };

// "auto", "max", "8K" or "6000", in any letter case.
bool pt_context_parse(const char *text, size_t *context, pt_error *error);

// The share of all memory that Auto may fill, for every model; and this model's own context.
bool pt_fit_load_share(const char *folder, size_t *percent, pt_error *error);
bool pt_fit_store_share(const char *folder, size_t percent, pt_error *error);
bool pt_fit_store_context(const pt_setup *setup, size_t context, pt_error *error);

// For writing text: a cache type that the user named stays, and the rest may give way.
static inline pt_fit_leeway pt_fit_leeway_of(const pt_overrides *overrides) {
    return (pt_fit_leeway){.kv_type = !overrides->has_kv_type, .context = true, .device = true};
}

enum { PT_FIT_SIZES = 6 };

typedef struct pt_fit_report {
    pt_memory memory;
    size_t share_percent;
    size_t trained_context;
    size_t layers;
    struct pt_fit_size {
        const char *name; // Auto, 4K, 8K, 16K, 32K and Max.
        pt_fit fit;
    } sizes[PT_FIT_SIZES];
    bool is_auto;
    pt_fit asked;    // With the setup's context, else the model's own, else Auto.
    bool runs;       // With `used`.
    pt_fit used;     // What `asked` shrinks to.
    pt_error remark; // What gave way, or why it cannot run; otherwise an empty message.
} pt_fit_report;

// Settles the setup's backend, and reads no weights.
bool pt_fit_report_make(pt_fit_report *report, pt_setup *setup, pt_fit_leeway leeway,
                        pt_error *error);

// As `fit --json` prints it.
json_t *pt_fit_report_json(const pt_fit_report *report, const pt_model_file *model);

// Opens the setup's model, after pt_fit_shrink on its config. If the context may give way, one of 0
// first becomes the model's own or Auto.
pt_engine *pt_fit_open(pt_setup *setup, pt_fit_leeway leeway, pt_error *change,
                       const pt_progress *progress, pt_error *error);
