#include "tune/forecast.h"

#include <math.h>

#include "store/folders.h"
#include "store/lock.h"
#include "store/results.h"
#include "store/settings.h"
#include "tune/ceilings.h"
#include "tune/plan.h"

// A smaller model lives in the processor's caches, and says nothing of a real one.
enum { LEAST_BYTES = 64 * 1000 * 1000 };

typedef struct survey {
    json_t *runs;
    pt_device_key device;
    pt_config usual;
} survey;

// A bench that was given slow settings on purpose must not count.
static bool is_typical(const survey *from, const json_t *result, const json_t *arm) {
    const json_t *settings = json_object_get(arm, "settings");
    bool is_usual =
        pt_span_is(pt_json_span_at(settings, "kernels"), pt_tier_name(from->usual.tier)) &&
        pt_json_number_at(settings, "decode_threads") == (double)from->usual.decode.threads &&
        pt_json_number_at(settings, "pressure_threads") == 0;
    return pt_span_is(pt_json_span_at(arm, "engine"), "native") &&
           !pt_json_member(arm, "rejection") &&
           (is_usual || pt_span_is(pt_json_span_at(result, "kind"), "tune"));
}

// The mean of a test such as "tg128", or 0 for any other.
static double decode_rate(const json_t *test) {
    pt_span name = pt_json_span_at(test, "name");
    const json_t *samples = json_object_get(test, "samples");
    if (strncmp(name.data, "tg", 2) != 0 || strspn(name.data + 2, "0123456789") != name.size - 2)
        return 0;
    double mean = 0;
    for (size_t i = 0; i < json_array_size(samples); i++)
        mean += json_number_value(json_array_get(samples, i)) / (double)json_array_size(samples);
    return mean;
}

static bool add_run(void *context, int64_t number, json_t *result, pt_error *error) {
    (void)number, (void)error;
    const survey *from = context;
    const json_t *model = json_object_get(result, "model");
    double bytes = pt_json_number_at(model, pt_json_member(model, "decode_bytes") ? "decode_bytes"
                                                                                  : "size_bytes");
    if (bytes < LEAST_BYTES ||
        !pt_span_is(pt_json_span_at(json_object_get(result, "device"), "name"), from->device.text))
        return true;
    double best = 0;
    const json_t *arms = json_object_get(result, "arms");
    for (size_t i = 0; i < json_array_size(arms); i++) {
        const json_t *arm = json_array_get(arms, i);
        const json_t *tests = is_typical(from, result, arm) ? json_object_get(arm, "tests") : NULL;
        for (size_t k = 0; k < json_array_size(tests); k++)
            best = fmax(best, decode_rate(json_array_get(tests, k)));
    }
    if (best > 0)
        json_array_append_new(from->runs, json_pack("[ff]", bytes, best));
    return true;
}

static bool read_runs(survey *into, const char *folder, pt_error *error) {
    pt_database database;
    if (!pt_database_exists(folder))
        return true;
    if (!pt_database_open(&database, folder, error))
        return false;
    bool read = pt_results_visit(&database, add_run, into, error);
    pt_database_close(&database);
    return read;
}

static size_t measure_bandwidth(const pt_device *device) {
    pt_measuring_lock lock;
    pt_ceilings ceilings;
    pt_error ignored;
    if (!pt_measuring_lock_take(&lock, &pt_never_wait, &ignored))
        return 0;
    bool measured = pt_ceilings_measure(device, &ceilings, &ignored);
    pt_measuring_lock_release(&lock);
    return measured ? (size_t)ceilings.bytes_per_second : 0;
}

bool pt_forecast_load(pt_forecast *forecast, const pt_device *device, pt_error *error) {
    *forecast = (pt_forecast){.runs = json_array()};
    survey found = {forecast->runs, pt_device_identify(device), pt_default_config(device)};
    pt_folders folders;
    if (!pt_folders_find(&folders, error) || !read_runs(&found, folders.data.text, error))
        return false;
    if (json_array_size(forecast->runs))
        return true;
    char setting[sizeof found.device.text + 64];
    snprintf(setting, sizeof setting, "bandwidth of %s with %zu threads", found.device.text,
             found.usual.prefill.threads);
    size_t bandwidth = 0;
    if (!pt_setting_load(folders.data.text, setting, INT64_MAX, &bandwidth, error))
        return false;
    if (bandwidth == 0) {
        bandwidth = measure_bandwidth(device);
        pt_setting_save(folders.data.text, setting, bandwidth, &(pt_error){0}); // Only a cache.
    }
    forecast->bytes_per_second = (double)bandwidth;
    return true;
}

void pt_forecast_free(pt_forecast *forecast) {
    json_decref(forecast->runs);
}

const char *pt_forecast_basis(const pt_forecast *forecast) {
    return json_array_size(forecast->runs)  ? "results"
           : forecast->bytes_per_second > 0 ? "bandwidth"
                                            : NULL;
}

// From the model that is nearest in size, since a small one also pays more for its other work. Of
// several runs of it the newest counts.
double pt_forecast_rate(const pt_forecast *forecast, uint64_t decode_bytes) {
    double bytes_per_second = forecast->bytes_per_second;
    double nearest = INFINITY;
    for (size_t i = 0; i < json_array_size(forecast->runs); i++) {
        const json_t *run = json_array_get(forecast->runs, i);
        double bytes = json_number_value(json_array_get(run, 0));
        double distance = fabs(log(bytes / (double)decode_bytes));
        if (distance <= nearest) {
            nearest = distance;
            bytes_per_second = bytes * json_number_value(json_array_get(run, 1));
        }
    }
    return bytes_per_second > 0 ? bytes_per_second / (double)decode_bytes : NAN;
}
