#include "tune/setup.h"

#include "tune/applied.h"
#include "tune/backend.h"
#include "tune/plan.h"

static void apply_overrides(pt_setup *setup) {
    const pt_overrides *overrides = &setup->overrides;
    pt_config *config = &setup->config;
    if (overrides->has_tier)
        config->tier = overrides->tier;
    if (overrides->has_kv_type)
        config->kv_type = overrides->kv_type;
    if (overrides->threads)
        config->prefill = config->decode = pt_fastest_team(&setup->device, overrides->threads);
    if (overrides->batch)
        config->batch = overrides->batch;
    if (overrides->has_flash_attention && config->backend.build[0])
        config->backend.flash_attention = overrides->flash_attention;
    config->context = overrides->context;
}

void pt_setup_move(pt_setup *setup, const pt_backend *backend) {
    pt_config *config = &setup->config;
    if (!backend->build[0]) {
        *config = setup->on_cpu;
        setup->tuned = setup->on_cpu_is_tuned;
    } else if (pt_backend_same_place(backend, &setup->measured.backend)) {
        *config = setup->measured;
        config->backend.layers = backend->layers;
        setup->tuned = true;
        if (strcmp(setup->measured_version, setup->build.version) != 0)
            setup->changed = "build of llama.cpp";
    } else {
        *config = pt_config_on(pt_default_config(&setup->device), backend);
        setup->tuned = setup->cores_taken = false;
        setup->changed = NULL;
    }
    apply_overrides(setup);
}

bool pt_setup_choose(pt_setup *setup, const pt_model_file *model, const pt_overrides *overrides,
                     pt_error *error) {
    *setup = (pt_setup){.model = *model, .overrides = *overrides, .workers = overrides->workers};
    if (!pt_folders_find(&setup->folders, error) || !pt_device_detect(&setup->device, NULL, error))
        return false;
    setup->config = pt_default_config(&setup->device);
    if (!overrides->untuned && !pt_applied_load(setup, error))
        return false;
    setup->on_cpu = setup->config;
    setup->on_cpu_is_tuned = setup->tuned;
    apply_overrides(setup);
    return pt_config_runs_on(&setup->config, &setup->device, error) &&
           pt_backend_choose(setup, error);
}
