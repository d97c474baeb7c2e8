#include "device/sensors.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/shell.h"
#include "device/supplies.h"

const char *pt_supply_name(pt_supply supply) {
    return (const char *[]){"unknown", "battery", "plugged in"}[supply];
}

pt_heat pt_heat_of(double status) {
    bool known = status >= 0 && status <= PT_HEAT_SHUTDOWN - PT_HEAT_NONE;
    return known ? (pt_heat)(PT_HEAT_NONE + (int)status) : PT_HEAT_UNKNOWN;
}

const char *pt_heat_name(pt_heat heat) {
    return (const char *[]){NULL,     "none",     "light",     "moderate",
                            "severe", "critical", "emergency", "shutdown"}[heat];
}

// In the source's own units. What it lacks is NAN.
typedef struct gauge {
    pt_supply supply;
    double percent;
    double tenths_celsius;
    double current;
    double voltage;
    double microwatts;
    double thermal_status;
} gauge;

static double within(double value, double least, double most) {
    return value >= least && value <= most ? value : NAN;
}

// A weak charger leaves a busy phone discharging, and a full battery is not charging.
static pt_supply read_supply(pt_system *system, const pt_supplies *supplies) {
    static const char *const plugged_in[] = {"Charging", "Full", "Not charging"};
    const char *battery = supplies->battery.text;
    if (!battery[0])
        return PT_SUPPLY_UNKNOWN;
    if (supplies->charger_online)
        return PT_SUPPLY_PLUGGED_IN;
    if (pt_system_text_is(system, battery, "status", "Discharging"))
        return PT_SUPPLY_BATTERY;
    for (size_t i = 0; i < PT_COUNT(plugged_in); i++)
        if (pt_system_text_is(system, battery, "status", plugged_in[i]))
            return PT_SUPPLY_PLUGGED_IN;
    return PT_SUPPLY_UNKNOWN;
}

static double reported(const json_t *battery, const char *name) {
    const json_t *value = json_object_get(battery, name);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static gauge read_shell_gauge(void) {
    json_t *battery = pt_shell_read("battery");
    double plugged = reported(battery, "plugged");
    gauge read = {.supply = plugged > 0    ? PT_SUPPLY_PLUGGED_IN
                            : plugged == 0 ? PT_SUPPLY_BATTERY
                                           : PT_SUPPLY_UNKNOWN,
                  .percent = 100 * reported(battery, "level") / reported(battery, "scale"),
                  .tenths_celsius = reported(battery, "temperature"),
                  .current = reported(battery, "current"),
                  .voltage = reported(battery, "voltage"),
                  .microwatts = NAN,
                  .thermal_status = reported(battery, "thermal_status")};
    json_decref(battery);
    return read;
}

static gauge read_gauge(pt_system *system) {
    if (!system->root && pt_shell_is_open()) // An app may not read the battery's files.
        return read_shell_gauge();
    pt_supplies supplies = pt_supplies_find(system);
    const char *battery = supplies.battery.text;
    if (!battery[0])
        return (gauge){PT_SUPPLY_UNKNOWN, NAN, NAN, NAN, NAN, NAN, NAN};
    return (gauge){.supply = read_supply(system, &supplies),
                   .percent = pt_system_number(system, battery, "capacity"),
                   .tenths_celsius = pt_system_number(system, battery, "temp"),
                   .current = pt_system_number(system, battery, "current_now"),
                   .voltage = pt_system_number(system, battery, "voltage_now"),
                   .microwatts = pt_system_number(system, battery, "power_now"),
                   .thermal_status = NAN};
}

// Phones also list currents, voltages and fixed thresholds as thermal zones, so names decide.
static void read_zone(pt_system *system, const char *folder, void *context) {
    static const char *const words[] = {"cpu",     "x86_pkg", "soc_thermal", "soc-thermal",
                                        "cluster", "big",     "mid",         "little"};
    double *hottest = context;
    char *type = pt_system_text(system, folder, "type");
    bool is_cpu = false;
    for (size_t i = 0; type && i < PT_COUNT(words); i++)
        is_cpu |= strcasestr(type, words[i]) != NULL;
    free(type);
    if (is_cpu)
        *hottest = fmax(*hottest, within(pt_system_number(system, folder, "temp") / 1000, 1, 150));
}

pt_sensors pt_sensors_read(const char *root) {
    pt_system system = {.root = root};
    gauge read = read_gauge(&system);
    pt_sensors sensors = {read.supply, within(read.percent, 0, 100),
                          within(read.tenths_celsius / 10, -40, 100), NAN,
                          pt_heat_of(read.thermal_status)};
    pt_system_visit(&system, PT_THERMAL_FOLDER, read_zone, &sensors.cpu_celsius);
    return sensors;
}

double pt_sensors_celsius(const pt_sensors *sensors) {
    return isnan(sensors->cpu_celsius) ? sensors->battery_celsius : sensors->cpu_celsius;
}

json_t *pt_sensors_json(const pt_sensors *sensors) {
    return json_pack("{ss so so so ss*}", "supply", pt_supply_name(sensors->supply),
                     "battery_percent", pt_json_real(sensors->battery_percent), "battery_celsius",
                     pt_json_real(sensors->battery_celsius), "cpu_celsius",
                     pt_json_real(sensors->cpu_celsius), "thermal_status",
                     pt_heat_name(sensors->heat));
}

// The kernel asks for microamperes and microvolts, but vendors also give milliamperes, millivolts
// and volts, and either sign. Laptops may give microwatts instead.
static double watts_of(const gauge *read) {
    double current = fabs(read->current);
    if (isnan(current))
        return fabs(read->microwatts) / 1e6;
    double voltage = read->voltage;
    double amperes = current / (current < 20000 ? 1e3 : 1e6);
    double volts = voltage / (voltage < 100 ? 1 : voltage < 1e5 ? 1e3 : 1e6);
    return within(amperes, 0, 20) * within(volts, 2, 30);
}

pt_power pt_power_read(const char *root) {
    gauge read = read_gauge(&(pt_system){.root = root});
    if (read.supply == PT_SUPPLY_UNKNOWN)
        return (pt_power){NAN, "there is no battery that can be read"};
    if (read.supply == PT_SUPPLY_PLUGGED_IN)
        return (pt_power){NAN, "the device is plugged in"};
    double watts = within(watts_of(&read), 0.001, 600);
    return (pt_power){watts, isnan(watts) ? "the battery does not report its current" : NULL};
}

double pt_clock_limit_read(const char *root, const pt_cpu_set *cpus) {
    pt_system system = {.root = root};
    double lowest = NAN;
    for (size_t cpu = 0; cpu < PT_MAX_CPUS; cpu++) {
        if (!pt_cpu_set_has(cpus, cpu))
            continue;
        pt_path folder = pt_system_format(PT_CPU_FOLDER "/cpu%zu/cpufreq", cpu);
        lowest = fmin(lowest, pt_system_number(&system, folder.text, "scaling_max_freq") /
                                  pt_system_number(&system, folder.text, "cpuinfo_max_freq"));
    }
    return lowest;
}
