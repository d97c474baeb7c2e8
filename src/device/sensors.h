// Battery, heat and power. What cannot be read is unknown, and is never estimated. Each `root` is a
// folder with a copy of a device's proc and sys, or NULL for this machine, which in the Android app
// is asked through the shell.
#pragma once

#include "base/json.h"
#include "device/cpu_set.h"

typedef enum pt_supply {
    PT_SUPPLY_UNKNOWN, // There is no battery, or it may not be read.
    PT_SUPPLY_BATTERY,
    PT_SUPPLY_PLUGGED_IN,
} pt_supply;

// "unknown", "battery" or "plugged in".
const char *pt_supply_name(pt_supply supply);

// Android's thermal status, which only an app and adb can read.
typedef enum pt_heat {
    PT_HEAT_UNKNOWN,
    PT_HEAT_NONE,
    PT_HEAT_LIGHT,
    PT_HEAT_MODERATE,
    PT_HEAT_SEVERE,
    PT_HEAT_CRITICAL,
    PT_HEAT_EMERGENCY,
    PT_HEAT_SHUTDOWN,
} pt_heat;

// From Android's number for it.
pt_heat pt_heat_of(double status);

// "none", "light" and so on; NULL when it is unknown.
const char *pt_heat_name(pt_heat heat);

// A number that is unknown is NAN, so every comparison with it is false.
typedef struct pt_sensors {
    pt_supply supply;
    double battery_percent;
    double battery_celsius;
    double cpu_celsius; // The hottest of the processor's thermal zones.
    pt_heat heat;
} pt_sensors;

pt_sensors pt_sensors_read(const char *root);

// The processor's temperature, or else the battery's, or else NAN.
double pt_sensors_celsius(const pt_sensors *sensors);

// Enough for a phone to slow itself down.
static inline bool pt_sensors_are_hot(const pt_sensors *sensors) {
    return sensors->cpu_celsius > 60 || sensors->battery_celsius > 38 ||
           sensors->heat >= PT_HEAT_MODERATE;
}

// The lowest of the cores' present clock limits over their top clocks, or NAN. Heat and a battery
// saver bring it below 1.
double pt_clock_limit_read(const char *root, const pt_cpu_set *cpus);

// An object of "supply", "battery_percent", "battery_celsius", "cpu_celsius" and any
// "thermal_status", as results record them.
json_t *pt_sensors_json(const pt_sensors *sensors);

// What the whole device draws from its battery, screen included.
typedef struct pt_power {
    double watts;            // NAN when it is unavailable,
    const char *unavailable; // for this reason, a constant text. Otherwise NULL.
} pt_power;

// The gauge's latest reading, which may be seconds old. It tells whether metering can work; the
// watts are right only under load, since the unit of the current is known by its size.
pt_power pt_power_read(const char *root);

// A phase's mean power counts from the gauge's first new reading, and needs this many of them.
enum { PT_POWER_MIN_UPDATES = 3 };

// Polls the gauge on a thread of its own, ten times a second. With no gauge it costs nothing.
typedef struct pt_power_meter pt_power_meter;

// Every result, even NULL, must be given to pt_power_meter_stop, which frees it.
pt_power_meter *pt_power_meter_start(const char *root);
pt_power pt_power_meter_stop(pt_power_meter *meter);
