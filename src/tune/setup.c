#include "tune/setup.h"

#include "tune/applied.h"
#include "tune/plan.h"

static void apply_overrides(pt_setup *setup, const pt_overrides *overrides) {
    pt_config *config = &setup->config;
    if (overrides->has_tier)
        config->tier = overrides->tier;
    if (overrides->has_kv_type)
        config->kv_type = overrides->kv_type;
    if (overrides->threads)
        config->prefill = config->decode = pt_fastest_team(&setup->device, overrides->threads);
    if (overrides->batch)
        config->batch = overrides->batch;
    config->context = overrides->context;
}

bool pt_setup_choose(pt_setup *setup, const pt_model_file *model, const pt_overrides *overrides,
                     pt_error *error) {
    *setup = (pt_setup){.model = *model};
    if (!pt_folders_find(&setup->folders, error) || !pt_device_detect(&setup->device, NULL, error))
        return false;
    setup->config = pt_default_config(&setup->device);
    if (!overrides->untuned && !pt_applied_load(setup, error))
        return false;
    apply_overrides(setup, overrides);
    return pt_config_runs_on(&setup->config, &setup->device, error);
}
