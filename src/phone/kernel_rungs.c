#include "phone/kernel_rungs.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "phone/handset.h"

typedef struct number {
    char text[24];
} number;

static number written(size_t value) {
    number digits;
    snprintf(digits.text, sizeof digits.text, "%zu", value);
    return digits;
}

// Notes come before the list, on lines of their own.
static json_t *first_row(const char *output) {
    const char *list = *output == '[' ? output : strstr(output, "\n[");
    json_t *rows = list ? json_loads(list, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    json_t *row = json_incref(json_array_get(rows, 0));
    json_decref(rows);
    return row;
}

static json_t *bench_in_shell(const pt_kernel_site *site, pt_tier tier, const pt_rung_task *task,
                              const pt_progress *progress, pt_error *error) {
    number prompt = written(task->trial.prefill);
    number generated = written(task->trial.decode);
    number threads = written(task->threads);
    const pt_launch launch = {
        .arguments = PT_WORDS(PT_PHONE_PROGRAM, "bench", "-m", site->model, "--untuned",
                              "--kernels", pt_tier_name(tier), "-t", threads.text, "-p",
                              prompt.text, "-n", generated.text, "-r", "1", "-o", "json"),
        .added = PT_WORDS("PALMTUNE_HOME=" PT_PHONE_FOLDER "/home"),
    };
    pt_process_result run;
    if (!pt_adb_launch(site->adb, &launch, PT_ADB_LENGTHY, progress, &run, error))
        return NULL;
    json_t *row = run.status == 0 ? first_row(run.output) : NULL;
    if (!row)
        pt_process_fail(&run, "palmtune bench", "gave no result", error);
    free(run.output);
    return row;
}

// `row` is one of `bench -o json`.
static bool read_row(const json_t *row, pt_rung_sample *sample, pt_error *error) {
    static const char *const kept[] = {"version",       "kernels", "n_threads", "cpus",
                                       "cores_refused", "type_k",  "type_v",    "n_batch"};
    sample->rate = pt_json_number_at(row, "avg_ts");
    if (!(sample->rate > 0))
        return PT_FAIL(error, "the phone's result has no speed");
    sample->settings = json_object();
    for (size_t i = 0; i < PT_COUNT(kept); i++)
        json_object_set(sample->settings, kept[i], json_object_get(row, kept[i]));
    return pt_json_made(sample->settings, error) != NULL;
}

static bool measure(const pt_rung *rung, const pt_rung_task *task, const pt_progress *progress,
                    pt_rung_sample *sample, pt_error *error) {
    const pt_kernel_site *site = rung->context;
    json_t *row = site->app ? pt_phone_app_bench(site->app, rung->tier, task, progress,
                                                 &sample->ends_run, error)
                            : bench_in_shell(site, rung->tier, task, progress, error);
    bool measured = row && read_row(row, sample, error);
    json_decref(row);
    return measured;
}

void pt_add_kernel_rungs(pt_ladder *ladder, const pt_device *device, pt_kernel_site *site) {
    for (pt_tier tier = 0; tier < PT_TIER_COUNT; tier++) {
        if (!pt_tier_runs_on(tier, pt_device_checklist(device)))
            continue;
        pt_rung *rung = &ladder->rungs[ladder->rung_count++];
        *rung = (pt_rung){.engine = "native", .measure = measure, .context = site, .tier = tier};
        snprintf(rung->name, sizeof rung->name, "palmtune %s", pt_tier_name(tier));
        if (!pt_tier_runs_on(tier, device->features))
            pt_error_set(&rung->rejection, "this chip lacks its instructions");
    }
}
