#include <unistd.h>

#include "device/system_files.h"
#include "support/check.h"
#include "support/phone.h"
#include "support/scratch.h"
#include "tune/pressure.h"

#define MIB ((uint64_t)1 << 20)

static void the_load_leaves_room_for_the_model_and_a_reserve(void **state) {
    (void)state;
    pt_device device = phone_allowing("0-7");
    device.memory.total_bytes = 8000 * MIB;
    const pt_footprint model = {.weights = 900 * MIB, .cache = 100 * MIB};
    for (uint64_t available = 0; available <= 8000; available += 50) {
        device.memory.available_bytes = available * MIB;
        pt_pressure_size size;
        pt_error error;
        bool chosen = pt_pressure_choose(&size, &device, model, &error);
        if (available <= 1400) {
            assert_failed_with(chosen, &error, "are available");
            continue;
        }
        assert_succeeded(chosen, &error);
        assert_int_equal(size.threads, 4);
        assert_in_range(size.bytes, 16 * MIB, 1024 * MIB);
        assert_true(2 * size.bytes + 1400 * MIB <= device.memory.available_bytes);
    }
}

static double resident_bytes(void) {
    return 1024 * pt_system_field(&(pt_system){0}, "/proc/self", "status", "VmRSS", "kB");
}

static void the_load_lets_go_when_memory_runs_short(void **state) {
    const pt_pressure_size size = {.threads = 2, .bytes = 32 * MIB, .floor_bytes = 500 * MIB};
    pt_error error;
    put_scratch_file(state, "proc/meminfo", "MemTotal: 8000000 kB\nMemAvailable: 600000 kB\n");
    double idle = resident_bytes();
    pt_pressure *load = pt_pressure_start(size, *state, &error);
    assert_succeeded(load && pt_pressure_check(load, &error), &error);
    double loaded = resident_bytes();
    assert_true(loaded - idle > 24 * MIB);

    put_scratch_file(state, "proc/meminfo", "MemTotal: 8000000 kB\nMemAvailable: 400000 kB\n");
    for (int waits = 0; waits < 6000 && loaded - resident_bytes() < 16 * MIB; waits++)
        usleep(10000);
    assert_true(loaded - resident_bytes() >= 16 * MIB);
    assert_failed_with(pt_pressure_check(load, &error), &error, "let go");
    pt_pressure_stop(load);
    assert_failed_with(pt_pressure_start(size, *state, &error), &error, "let go");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_load_leaves_room_for_the_model_and_a_reserve),
        SCRATCH_TEST(the_load_lets_go_when_memory_runs_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
