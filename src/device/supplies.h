// Finding the battery and the chargers among the system's power supplies.
#pragma once

#include "device/system_files.h"

#define PT_SUPPLY_FOLDER "/sys/class/power_supply"
#define PT_PHONE_BATTERY PT_SUPPLY_FOLDER "/battery"
#define PT_THERMAL_FOLDER "/sys/class/thermal"

typedef struct pt_supplies {
    pt_path battery; // Its folder; empty if there is none.
    bool charger_online;
} pt_supplies;

pt_supplies pt_supplies_find(pt_system *system);
