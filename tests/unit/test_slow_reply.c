#include <math.h>

#include "chat/builtin/slow_reply.h"
#include "support/check.h"

static pt_speed_readings calm(void) {
    return (pt_speed_readings){.rate = 5,
                               .tuned_rate = 20,
                               .on_tuned_backend = true,
                               .has_tuned_cores = true,
                               .processor_share = NAN,
                               .sensors = {PT_SUPPLY_UNKNOWN, NAN, NAN, NAN, PT_HEAT_UNKNOWN},
                               .clock_limit = NAN};
}

static void assert_cause(const pt_speed_readings *readings, const char *cause, const char *words) {
    json_t *slow = pt_slow_reply_judge(readings);
    assert_string_equal(pt_json_span_at(slow, "cause").data, cause);
    assert_non_null(strstr(pt_json_span_at(slow, "text").data, words));
    assert_true(pt_json_span_at(slow, "remedy").size > 0);
    json_decref(slow);
}

static void a_reply_near_the_tuned_speed_needs_no_cause(void **state) {
    (void)state;
    pt_speed_readings readings = calm();
    readings.sensors.cpu_celsius = 90;
    readings.rate = 13;
    assert_null(pt_slow_reply_judge(&readings));
}

static void each_surer_cause_comes_before_the_last(void **state) {
    (void)state;
    pt_speed_readings readings = calm();
    assert_cause(&readings, "unknown", "No reading");
    readings.cache_over_weights = 1;
    assert_cause(&readings, "depth", "long");
    readings.processor_share = 0.5;
    assert_cause(&readings, "cores", "50%");
    readings.clock_limit = 0.6;
    assert_cause(&readings, "battery", "60%");
    readings.sensors = (pt_sensors){PT_SUPPLY_PLUGGED_IN, 9, NAN, NAN, PT_HEAT_UNKNOWN};
    assert_cause(&readings, "battery", "60%");
    readings.sensors.supply = PT_SUPPLY_BATTERY;
    assert_cause(&readings, "battery", "9%");
    readings.sensors.battery_celsius = 44;
    assert_cause(&readings, "heat", "44 °C");
    readings.memory_is_short = true;
    assert_cause(&readings, "memory", "short");
    readings.has_tuned_cores = false;
    assert_cause(&readings, "cores", "tuned cores");
    readings.on_tuned_backend = false;
    assert_cause(&readings, "fallback", "backend");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reply_near_the_tuned_speed_needs_no_cause),
        cmocka_unit_test(each_surer_cause_comes_before_the_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
