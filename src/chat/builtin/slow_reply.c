#include "chat/builtin/slow_reply.h"

#include <math.h>

#include "tune/rig.h"

enum { LEAST_TOKENS = 16 };

static const double slow_share = 0.6;

// It takes over the text.
static json_t *blame(const char *cause, json_t *text, const char *remedy) {
    return json_pack("{ss so ss}", "cause", cause, "text", text, "remedy", remedy);
}

// The surest come first: short memory, for one, also leaves the threads idle.
static json_t *find_cause(const pt_speed_readings *now) {
    if (!now->on_tuned_backend)
        return blame("fallback", json_string("The model is not on the backend that was tuned."),
                     "Set its backend to Auto. If that one failed, the engine log says why.");
    if (!now->has_tuned_cores)
        return blame("cores", json_string("The tuned cores are not all in use."),
                     "Keep palmtune on the screen: the system takes the big cores from apps in the "
                     "background.");
    if (now->memory_is_short)
        return blame("memory",
                     json_string("Memory is short, so weights are read from storage again."),
                     "Close other apps, or choose a shorter context or a smaller model.");
    if (pt_sensors_are_hot(&now->sensors))
        return blame("heat",
                     json_sprintf("The device is at %.0f °C, and slows itself down.",
                                  pt_sensors_celsius(&now->sensors)),
                     "Let it cool, away from the charger, or tune for steady speed.");
    if (now->sensors.supply == PT_SUPPLY_BATTERY && now->sensors.battery_percent < PT_BATTERY_FLOOR)
        return blame("battery",
                     json_sprintf("The battery is at %.0f%%, where phones save power.",
                                  now->sensors.battery_percent),
                     "Charge it, and turn off the battery saver.");
    if (now->clock_limit < 0.8)
        return blame("battery",
                     json_sprintf("The system holds the cores at %.0f%% of their top clock.",
                                  100 * now->clock_limit),
                     "Turn off the battery saver.");
    if (now->processor_share < 0.7)
        return blame("cores",
                     json_sprintf("The model got only %.0f%% of its cores' time.",
                                  100 * now->processor_share),
                     "Close the apps that are busy.");
    if (now->cache_over_weights > 0.3)
        return blame("depth", json_string("The chat is long, and each token reads all of it."),
                     "Start a new chat.");
    return blame("unknown", json_string("No reading of this device shows why."),
                 "Close other apps. If it lasts, tune again.");
}

json_t *pt_slow_reply_judge(const pt_speed_readings *readings) {
    if (!(readings->rate < slow_share * readings->tuned_rate))
        return NULL;
    json_t *slow = find_cause(readings);
    json_object_set_new(slow, "tuned_tokens_per_second", pt_json_real(readings->tuned_rate));
    return slow;
}

json_t *pt_slow_reply_explain(const pt_loaded_model *model, const pt_outcome *outcome) {
    const pt_setup *setup = &model->setup;
    const pt_generation_report *report = &outcome->report;
    pt_device device;
    if (report->decoded_tokens < LEAST_TOKENS || setup->tuned_rate == 0 ||
        !pt_device_detect(&device, NULL, &(pt_error){0}))
        return NULL;
    const pt_engine_info *info = pt_engine_describe(model->engine);
    const pt_team *team = &setup->config.decode;
    bool is_native = !setup->config.backend.build[0];
    const pt_team *tuned = is_native ? &setup->on_cpu.decode : &setup->measured.decode;
    double depth = (double)outcome->prompt_tokens + (double)report->generated_tokens / 2;
    double cache_bytes = depth * (double)info->kv_bytes_per_token +
                         fmin(depth, (double)info->window) * (double)info->window_bytes_per_token;
    return pt_slow_reply_judge(&(pt_speed_readings){
        .rate = (double)report->decoded_tokens / report->decode_seconds,
        .tuned_rate = setup->tuned_rate,
        .on_tuned_backend = pt_backend_same_place(&setup->config.backend, &setup->measured.backend),
        .has_tuned_cores = !setup->cores_taken && team->threads >= tuned->threads &&
                           pt_cpu_set_contains(&device.allowed, &team->cpus),
        .processor_share = is_native ? outcome->busy_cores / (double)team->threads : NAN,
        .sensors = pt_sensors_read(NULL),
        .clock_limit = pt_clock_limit_read(NULL, &team->cpus),
        .memory_is_short = pt_memory_is_short(device.memory, info->weight_bytes),
        .cache_over_weights = cache_bytes / (double)info->decode_bytes,
    });
}
