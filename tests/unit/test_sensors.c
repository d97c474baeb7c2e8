#include <math.h>
#include <unistd.h>

#include "base/numbers.h"
#include "device/sensors.h"
#include "support/check.h"
#include "support/scratch.h"

#define BATTERY "sys/class/power_supply/battery/"

static void put_battery(void **state, const char *status, const char *current,
                        const char *voltage) {
    put_scratch_file(state, BATTERY "capacity", "80\n");
    put_scratch_file(state, BATTERY "status", status);
    put_scratch_file(state, BATTERY "current_now", current);
    put_scratch_file(state, BATTERY "voltage_now", voltage);
}

static void assert_unavailable(pt_power power, const char *words) {
    assert_true(isnan(power.watts));
    assert_non_null(power.unavailable);
    assert_non_null(strstr(power.unavailable, words));
}

static void every_vendors_units_give_the_same_watts(void **state) {
    const char *const currents[] = {"-850000", "850000", "-850", "850"};
    const char *const voltages[] = {"3900000", "3900"};
    for (size_t i = 0; i < PT_COUNT(currents) * PT_COUNT(voltages); i++) {
        put_battery(state, "Discharging\n", currents[i / 2], voltages[i % 2]);
        pt_power power = pt_power_read(*state);
        assert_null(power.unavailable);
        assert_true(fabs(power.watts - 3.315) < 1e-9);
    }
}

static void what_is_no_reading_is_unavailable(void **state) {
    assert_unavailable(pt_power_read(*state), "no battery");
    assert_unavailable(pt_power_meter_stop(pt_power_meter_start(*state)), "no battery");
    const char *const currents[] = {"0", "-2147483648", "2147483647", "", "n/a"};
    for (size_t i = 0; i < PT_COUNT(currents); i++) {
        put_battery(state, "Discharging", currents[i], "3900000");
        assert_unavailable(pt_power_read(*state), "does not report");
    }
    put_battery(state, "Discharging", "850000", "0");
    assert_unavailable(pt_power_read(*state), "does not report");
    const char *const statuses[] = {"Charging", "Full", "Not charging"};
    for (size_t i = 0; i < PT_COUNT(statuses); i++) {
        put_battery(state, statuses[i], "850000", "3900000");
        assert_unavailable(pt_power_read(*state), "plugged in");
    }
}

static void wait_for_polls(void) {
    usleep(300000);
}

static void the_meter_leaves_out_the_reading_from_before(void **state) {
    put_battery(state, "Discharging", "100000", "4000000");
    pt_power_meter *meter = pt_power_meter_start(*state);
    const char *const currents[] = {"100000",  "1000000", "1010000",
                                    "1020000", "1030000", "1040000"};
    for (size_t i = 0; i < PT_COUNT(currents); i++) {
        put_scratch_file(state, BATTERY "current_now", currents[i]);
        wait_for_polls();
    }
    pt_power power = pt_power_meter_stop(meter);
    assert_null(power.unavailable);
    assert_true(power.watts > 4 && power.watts < 4.16);
}

static void a_gauge_that_stands_still_gives_nothing(void **state) {
    put_battery(state, "Discharging", "850000", "3900000");
    pt_power_meter *meter = pt_power_meter_start(*state);
    wait_for_polls();
    wait_for_polls();
    assert_unavailable(pt_power_meter_stop(meter), "too seldom");
}

static void plugging_in_for_a_while_spoils_the_phase(void **state) {
    put_battery(state, "Discharging", "850000", "3900000");
    pt_power_meter *meter = pt_power_meter_start(*state);
    put_scratch_file(state, BATTERY "status", "Charging");
    sleep(1);
    put_scratch_file(state, BATTERY "status", "Discharging");
    wait_for_polls();
    assert_unavailable(pt_power_meter_stop(meter), "plugged in");
}

static void the_lowest_clock_limit_counts(void **state) {
    pt_cpu_set cpus;
    assert_true(pt_cpu_set_parse("0-2", &cpus, &(pt_error){0}));
    assert_true(isnan(pt_clock_limit_read(*state, &cpus)));
    put_scratch_file(state, "sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq", "2000000\n");
    put_scratch_file(state, "sys/devices/system/cpu/cpu0/cpufreq/scaling_max_freq", "1000000\n");
    put_scratch_file(state, "sys/devices/system/cpu/cpu1/cpufreq/cpuinfo_max_freq", "2800000\n");
    put_scratch_file(state, "sys/devices/system/cpu/cpu1/cpufreq/scaling_max_freq", "2800000\n");
    assert_true(pt_clock_limit_read(*state, &cpus) == 0.5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(every_vendors_units_give_the_same_watts),
        SCRATCH_TEST(the_lowest_clock_limit_counts),
        SCRATCH_TEST(what_is_no_reading_is_unavailable),
        SCRATCH_TEST(the_meter_leaves_out_the_reading_from_before),
        SCRATCH_TEST(a_gauge_that_stands_still_gives_nothing),
        SCRATCH_TEST(plugging_in_for_a_while_spoils_the_phase),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
