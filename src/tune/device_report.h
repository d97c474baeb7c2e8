// All that is known of a device, as `device --json` prints it.
#pragma once

#include "device/sensors.h"
#include "tune/ceilings.h"

typedef struct pt_device_findings {
    pt_device device;
    pt_sensors sensors;
    pt_power power;
    pt_ceilings ceilings;
    pt_error unmeasured; // Why there are no ceilings; otherwise an empty message.
    json_t *reach;       // What llama.cpp reaches; NULL if that is unknown,
    pt_error unasked;    // for this reason.
} pt_device_findings;

json_t *pt_device_report(const pt_device_findings *found);

// The names of the kernels that a processor can run.
json_t *pt_tiers_json(pt_features features);
