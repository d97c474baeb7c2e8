#include "tune/surroundings.h"

#include <unistd.h>

#include "base/clock.h"

json_t *pt_conditions_json(const pt_conditions *conditions) {
    json_t *object = pt_sensors_json(&conditions->sensors);
    json_object_set_new(object, "allowed_cpus",
                        json_string(pt_cpu_set_format(&conditions->allowed).text));
    return object;
}

// The context is the root of the system's files.

static pt_conditions sense(void *root) {
    return (pt_conditions){pt_sensors_read(root), pt_power_read(root), pt_cpu_set_allowed()};
}

static double now(void *root) {
    (void)root;
    return pt_now();
}

static void pause_for(void *root, double seconds) {
    (void)root;
    usleep((useconds_t)(seconds * 1e6));
}

static pt_power_meter *start_meter(void *root) {
    return pt_power_meter_start(root);
}

static pt_power stop_meter(void *root, pt_power_meter *meter) {
    (void)root;
    return pt_power_meter_stop(meter);
}

const pt_surroundings pt_real_surroundings = {sense, now, pause_for, start_meter, stop_meter, NULL};
