#include "tune/setup.h"

#include "store/tuned.h"
#include "tune/plan.h"

static bool apply_tuned(pt_setup *setup, pt_error *error) {
    if (!pt_database_exists(setup->folders.data.text))
        return true;
    pt_database database;
    if (!pt_database_open(&database, setup->folders.data.text, error))
        return false;
    pt_device_key device = pt_device_identify(&setup->device);
    pt_config stored;
    bool found;
    setup->tuned = pt_tuned_load(&database, (pt_tuned_key){device.text, setup->model.identity},
                                 &stored, &found, &setup->set_aside) &&
                   found && pt_config_runs_on(&stored, &setup->device, &setup->set_aside);
    if (setup->tuned)
        setup->config = stored;
    pt_database_close(&database);
    return true;
}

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
    if (!overrides->untuned && !apply_tuned(setup, error))
        return false;
    apply_overrides(setup, overrides);
    return pt_config_runs_on(&setup->config, &setup->device, error);
}

bool pt_setup_store(const pt_setup *setup, const pt_config *config, pt_error *error) {
    pt_database database;
    if (!pt_database_open(&database, setup->folders.data.text, error))
        return false;
    pt_device_key device = pt_device_identify(&setup->device);
    bool saved =
        pt_tuned_save(&database, (pt_tuned_key){device.text, setup->model.identity}, config, error);
    pt_database_close(&database);
    return saved;
}
