// Why a reply was written far below the tuned speed, from what the device shows at its end.
#pragma once

#include "chat/loaded_model.h"
#include "device/sensors.h"

// What is unknown is NAN.
typedef struct pt_speed_readings {
    double rate;
    double tuned_rate;
    bool on_tuned_backend;
    bool has_tuned_cores;
    double processor_share; // Of the time that the threads asked for.
    pt_sensors sensors;
    double clock_limit; // See pt_clock_limit_read.
    bool memory_is_short;
    double cache_over_weights; // In the bytes that each token reads.
} pt_speed_readings;

// An object of "cause", "text", "remedy" and "tuned_tokens_per_second", or NULL if it was not slow.
json_t *pt_slow_reply_judge(const pt_speed_readings *readings);

// Takes the readings, for a reply that is long enough to time.
json_t *pt_slow_reply_explain(const pt_loaded_model *model, const pt_outcome *outcome);
