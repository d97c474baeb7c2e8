#include "phone/conditions.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"

// The number that follows the first `label`, or NAN. Vendors add lines of their own after
// Android's.
static double number_after(const char *text, const char *label) {
    const char *found = strstr(text, label);
    if (!found)
        return NAN;
    char *end;
    double number = strtod(found + strlen(label), &end);
    return end > found + strlen(label) ? number : NAN;
}

// BatteryService prints lines such as "  USB powered: true", "  level: 80" and "  temperature:
// 312".
static void parse_battery(const char *dump, pt_phone_conditions *conditions) {
    // After `dumpsys battery set` or `unplug`, the values are made up or stale.
    if (strstr(dump, "UPDATES STOPPED"))
        return;
    pt_sensors *sensors = &conditions->sensors;
    sensors->supply = strstr(dump, " powered: true")    ? PT_SUPPLY_PLUGGED_IN
                      : strstr(dump, " powered: false") ? PT_SUPPLY_BATTERY
                                                        : PT_SUPPLY_UNKNOWN;
    sensors->battery_percent =
        100 * number_after(dump, "\n  level:") / number_after(dump, "\n  scale:");
    sensors->battery_celsius = number_after(dump, "\n  temperature:") / 10;
}

// ThermalManagerService lists each sensor as "Temperature{mValue=41.5, mType=0, ...}", where type 0
// is the processor. The list that comes first is a cache, which may be hours old.
static void parse_heat(const char *dump, pt_phone_conditions *conditions) {
    static const char start[] = "Temperature{mValue=";
    conditions->sensors.heat = pt_heat_of(number_after(dump, "Thermal Status:"));
    double *hottest = &conditions->sensors.cpu_celsius;
    const char *sensor = strstr(dump, "Current temperatures from HAL:");
    for (; sensor && (sensor = strstr(sensor, start)); sensor++)
        if (number_after(sensor, "mType=") == 0)
            *hottest = fmax(*hottest, number_after(sensor, start));
}

static void parse_power(const char *dump, pt_phone_conditions *conditions) {
    conditions->screen_off =
        strstr(dump, "\n  mWakefulness=Asleep") || strstr(dump, "\n  mWakefulness=Dozing");
}

bool pt_phone_conditions_read(pt_adb *adb, const pt_progress *progress,
                              pt_phone_conditions *conditions, pt_error *error) {
    static const struct {
        const char *name;
        void (*parse)(const char *dump, pt_phone_conditions *conditions);
    } services[] = {
        {"thermalservice", parse_heat}, {"battery", parse_battery}, {"power", parse_power}};
    *conditions = (pt_phone_conditions){
        .sensors = {.battery_percent = NAN, .battery_celsius = NAN, .cpu_celsius = NAN}};
    for (size_t i = 0; i < PT_COUNT(services); i++) {
        char *dump = pt_adb_ask(adb, PT_WORDS("dumpsys", services[i].name), progress, error);
        if (!dump)
            return false;
        services[i].parse(dump, conditions);
        free(dump);
    }
    return true;
}

bool pt_phone_check_battery(const pt_phone_conditions *conditions, size_t floor, pt_error *error) {
    double percent = conditions->sensors.battery_percent;
    if (floor == 0 || percent >= (double)floor)
        return true;
    if (isnan(percent))
        return PT_FAIL(error, "the phone does not report its battery: try 'adb shell dumpsys "
                              "battery reset', or go without a floor with --min-battery 0");
    return PT_FAIL(error,
                   "the phone's battery is at %.0f%%, under the floor of %zu%%: charge it, or "
                   "lower --min-battery",
                   percent, floor);
}
