// What a measurement needs to know of the device around it. Tests answer for a simulated one.
#pragma once

#include "base/json.h"
#include "device/cpu_set.h"
#include "device/sensors.h"

typedef struct pt_conditions {
    pt_sensors sensors;
    pt_power power;
    pt_cpu_set allowed;
} pt_conditions;

// As a result records them, with null for what is unknown.
json_t *pt_conditions_json(const pt_conditions *conditions);

typedef struct pt_surroundings {
    pt_conditions (*sense)(void *context);
    double (*now)(void *context); // Seconds.
    void (*pause)(void *context, double seconds);
    pt_power_meter *(*start_meter)(void *context);
    pt_power (*stop_meter)(void *context, pt_power_meter *meter);
    void *context;
} pt_surroundings;

extern const pt_surroundings pt_real_surroundings;
