// A phone's battery, heat and screen, from dumpsys: the shell may not read them in /sys everywhere.
#pragma once

#include "device/sensors.h"
#include "phone/adb.h"

typedef struct pt_phone_conditions {
    pt_sensors sensors;
    bool screen_off;
} pt_phone_conditions;

bool pt_phone_conditions_read(pt_adb *adb, const pt_progress *progress,
                              pt_phone_conditions *conditions, pt_error *error);

// Fails if the battery is under `floor` percent, or unknown where there is a floor.
bool pt_phone_check_battery(const pt_phone_conditions *conditions, size_t floor, pt_error *error);
