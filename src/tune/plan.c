#include "tune/plan.h"

#include "base/numbers.h"

// The allowed cores of the clusters from `slowest` up to, but not including, `end`.
static pt_cpu_set cores_between(const pt_device *device, size_t slowest, size_t end) {
    pt_cpu_set cpus = {0};
    for (size_t i = slowest; i < end; i++)
        cpus = pt_cpu_set_union(&cpus, &device->topology.clusters[i].cpus);
    return pt_cpu_set_intersection(&cpus, &device->allowed);
}

static pt_cpu_set cores_from(const pt_device *device, size_t slowest) {
    return cores_between(device, slowest, device->topology.cluster_count);
}

// A thread for each core, however many hardware threads it has.
static pt_team team_on(const pt_device *device, pt_cpu_set cpus) {
    pt_cpu_set seconds = pt_cpu_set_intersection(&cpus, &device->topology.second_threads);
    size_t firsts = pt_cpu_set_count(&cpus) - pt_cpu_set_count(&seconds);
    size_t most = pt_min(pt_device_usable_cpus(device), PT_MAX_THREADS);
    return (pt_team){cpus, pt_min(firsts ? firsts : pt_cpu_set_count(&cpus), most)};
}

pt_team pt_fastest_team(const pt_device *device, size_t threads) {
    pt_cpu_set cpus = {0};
    for (size_t i = device->topology.cluster_count; i > 0 && pt_cpu_set_count(&cpus) < threads; i--)
        cpus = cores_from(device, i - 1);
    return (pt_team){cpus, pt_min(threads, pt_cpu_set_count(&cpus))};
}

static size_t first_big_cluster(const pt_topology *topology) {
    size_t place = 0;
    while (place < topology->cluster_count &&
           pt_core_type_of(topology->clusters[place].id).core_class == PT_CORE_LITTLE)
        place++;
    return place;
}

pt_config pt_default_config(const pt_device *device) {
    pt_team all = team_on(device, device->allowed);
    pt_team big = team_on(device, cores_from(device, first_big_cluster(&device->topology)));
    return (pt_config){.tier = pt_tier_default(device->features),
                       .prefill = all,
                       .decode = big.threads >= 2 ? big : all,
                       .kv_type = PT_KV_F16,
                       .batch = PT_DEFAULT_BATCH};
}

pt_config pt_config_on(pt_config config, const pt_backend *backend) {
    config.backend = *backend;
    config.backend.flash_attention = true;
    return config;
}

bool pt_config_runs_on(const pt_config *config, const pt_device *device, pt_error *error) {
    if (!pt_tier_runs_on(config->tier, device->features))
        return PT_FAIL(error, "this processor cannot run the %s kernels",
                       pt_tier_name(config->tier));
    pt_cpu_set cpus = pt_cpu_set_union(&config->prefill.cpus, &config->decode.cpus);
    if (!pt_cpu_set_contains(&device->allowed, &cpus))
        return PT_FAIL(error, "cores %s are needed, but the allowed ones are %s",
                       pt_cpu_set_format(&cpus).text, pt_cpu_set_format(&device->allowed).text);
    return true;
}

bool pt_team_equal(const pt_team *a, const pt_team *b) {
    return a->threads == b->threads && pt_cpu_set_equal(&a->cpus, &b->cpus);
}

bool pt_configs_compute_alike(const pt_config *a, const pt_config *b) {
    return a->tier == b->tier && a->kv_type == b->kv_type &&
           pt_backend_same_place(&a->backend, &b->backend) &&
           a->backend.layers == b->backend.layers &&
           a->backend.flash_attention == b->backend.flash_attention;
}

bool pt_configs_agree_on(pt_phase phase, const pt_config *a, const pt_config *b) {
    return pt_configs_compute_alike(a, b) &&
           (phase == PT_PREFILL ? a->batch == b->batch && pt_team_equal(&a->prefill, &b->prefill)
                                : pt_team_equal(&a->decode, &b->decode));
}

static void propose(pt_plan *plan, pt_team team) {
    for (size_t i = 0; i < plan->team_count; i++)
        if (pt_team_equal(&plan->teams[i], &team))
            return;
    if (team.threads > 0 && plan->team_count < PT_MAX_TEAMS)
        plan->teams[plan->team_count++] = team;
}

pt_plan pt_plan_for(const pt_device *device) {
    pt_plan plan = {.first_guess = pt_default_config(device),
                    .batches = {PT_DEFAULT_BATCH, 256, 128, 64},
                    .batch_count = PT_MAX_BATCHES};
    for (pt_tier tier = 0; tier < PT_TIER_COUNT; tier++)
        if (pt_tier_runs_on(tier, device->features))
            plan.tiers[plan.tier_count++] = tier;
    propose(&plan, plan.first_guess.prefill);
    propose(&plan, plan.first_guess.decode);
    // Every hardware thread, and fewer threads than cores, since memory may saturate sooner.
    size_t hardware_threads = pt_min(pt_device_usable_cpus(device), PT_MAX_THREADS);
    propose(&plan, (pt_team){device->allowed, hardware_threads});
    propose(&plan, pt_fastest_team(device, plan.first_guess.decode.threads * 3 / 4));
    propose(&plan, pt_fastest_team(device, plan.first_guess.decode.threads / 2));
    // Runs of clusters. Those without the fastest are what Android leaves to an app out of sight.
    for (size_t end = device->topology.cluster_count; end > 0; end--)
        for (size_t slowest = 0; slowest < end; slowest++)
            propose(&plan, team_on(device, cores_between(device, slowest, end)));
    return plan;
}
