// The device, and the tasks that measure on it.
#include <inttypes.h>
#include <stdlib.h>

#include "server/console/call.h"
#include "tune/accelerators.h"
#include "tune/applied.h"
#include "tune/bench_suite.h"
#include "tune/device_report.h"
#include "tune/samples.h"
#include "tune/tune.h"

enum { MOST_SUSTAINED_SECONDS = 3600, MOST_BENCH_TOKENS = 1 << 16 };

static json_t *show_device(pt_call *call) {
    pt_device_findings found = {.sensors = pt_sensors_read(NULL),
                                .power = pt_power_read(NULL),
                                .unmeasured.message = "not asked for"};
    if (!pt_device_detect(&found.device, NULL, call->error))
        return NULL;
    found.reach = pt_accelerators_report(&found.device, NULL, NULL, call->error);
    json_t *report = found.reach ? pt_device_report(&found) : NULL;
    json_object_del(report, "measured");
    json_decref(found.reach);
    return report;
}

typedef struct measuring {
    pt_log *log;
    pt_library_entry model;
    pt_tuning tuning; // Of a sweep, as is the verdict.
    pt_verdict *verdict;
    pt_suite suite; // Of a bench.
} measuring;

static void release(void *context) {
    measuring *work = context;
    if (work->verdict)
        pt_verdict_free(work->verdict);
    free(work);
}

static json_t *start(const pt_call *call, const pt_task_kind *kind, measuring wanted) {
    wanted.log = &call->console->log;
    measuring *work = pt_call_model(call, &wanted.model) ? malloc(sizeof *work) : NULL;
    if (!work)
        return NULL;
    *work = wanted;
    return pt_tasks_start(&call->console->tasks, kind,
                          json_pack("{so}", "request", json_deep_copy(call->body.value)), work,
                          call->error);
}

static void emit_arm(void *task, const json_t *arm) {
    pt_task_emit(task, json_pack("{sO}", "arm", arm));
}

static json_t *run_sweep(void *context, pt_task *task, pt_runner *runner,
                         const pt_progress *progress, pt_error *error) {
    (void)runner;
    measuring *work = context;
    work->tuning.model = work->model.path.text;
    work->tuning.on_arm = emit_arm;
    work->tuning.context = task;
    pt_log_add(work->log, "tuning %s", work->model.name);
    pt_verdict *verdict = work->verdict = pt_tune(&work->tuning, progress, error);
    if (!verdict) {
        pt_log_add(work->log, "the tune stopped: %s", error->message);
        return NULL;
    }
    pt_log_add(work->log, "the winner: %s",
               pt_config_describe(&verdict->findings.winner->config).text);
    return pt_json_made(json_pack("{sI sb sb so}", "number", (json_int_t)verdict->entry.number,
                                  "applied", work->tuning.apply, "overruled", verdict->overruled,
                                  "verdict",
                                  json_deep_copy(json_object_get(verdict->result, "verdict"))),
                        error);
}

static const pt_task_kind sweep = {"sweep", PT_TASK_MEASURES, run_sweep, .release = release};

static json_t *start_sweep(pt_call *call) {
    size_t effort = PT_EFFORT_QUICK;
    size_t goal = PT_GOAL_SPEED;
    bool with_backends = true;
    pt_tuning tuning = {.surroundings = &pt_real_surroundings};
    if (!pt_call_word(call, "effort", "quick, normal, full", &effort) ||
        !pt_call_word(call, "goal", "speed, battery, steady", &goal) ||
        !pt_call_flag(call, "backends", &with_backends) ||
        !pt_call_flag(call, "apply", &tuning.apply))
        return NULL;
    tuning.effort = (pt_effort)effort;
    tuning.goal = (pt_goal)goal;
    snprintf(tuning.engine, sizeof tuning.engine, "%s", with_backends ? "" : PT_CHOICE_NATIVE);
    return start(call, &sweep, (measuring){.tuning = tuning});
}

typedef struct applying {
    const pt_call *call;
    bool applied;
} applying;

static void apply_winner(void *context, int64_t id, void *work, json_t *result) {
    applying *job = context;
    const pt_call *call = job->call;
    if (id != call->id)
        return;
    job->applied = pt_verdict_apply(((measuring *)work)->verdict, &call->database, call->error);
    if (job->applied)
        json_object_set_new(result, "applied", json_true());
}

static json_t *apply(pt_call *call) {
    applying job = {call, false};
    (void)PT_REFUSE(call->error, PT_CAUSE_NOT_FOUND, "task %" PRId64 " is no finished sweep",
                    call->id);
    pt_tasks_revisit(&call->console->tasks, &sweep, apply_winner, &job);
    if (job.applied)
        pt_worker_unload_soon(call->console->tasks.worker);
    return pt_call_done(job.applied);
}

static void mark_undone(void *name, int64_t id, void *work, json_t *result) {
    (void)id;
    if (strcmp(((measuring *)work)->model.name, name) == 0)
        json_object_set_new(result, "applied", json_false());
}

static json_t *undo(pt_call *call) {
    pt_library_entry model;
    json_t *history = pt_call_model(call, &model)
                          ? pt_applied_history(model.path.text, true, NULL, call->error)
                          : NULL;
    if (!history)
        return NULL;
    json_decref(history);
    pt_tasks_revisit(&call->console->tasks, &sweep, mark_undone, model.name);
    pt_worker_unload_soon(call->console->tasks.worker);
    return json_object();
}

static void emit_row(void *task, json_t *row) {
    pt_task_emit(task, json_pack("{so}", "row", row));
}

static json_t *run_bench(void *context, pt_task *task, pt_runner *runner,
                         const pt_progress *progress, pt_error *error) {
    (void)runner;
    measuring *work = context;
    pt_suite suite = work->suite;
    suite.model = work->model.name;
    suite.notes = &work->log->notes;
    suite.on_row = emit_row;
    suite.context = task;
    pt_log_add(work->log, "measuring %s", work->model.name);
    return pt_call_done(pt_suite_run(&suite, progress, error));
}

static bool read_kernels(const pt_call *call, pt_overrides *overrides) {
    pt_field field = pt_field_member(&call->body, "kernels");
    const char *name;
    overrides->has_tier = field.value != NULL;
    return !field.value || (pt_field_name(&field, &name) &&
                            (pt_tier_parse(name, &overrides->tier, call->error) ||
                             PT_REFUSE(call->error, PT_CAUSE_REQUEST, "%s", call->error->message)));
}

static bool read_suite(const pt_call *call, pt_suite *suite) {
    return pt_call_count(call, "seconds", 1, MOST_SUSTAINED_SECONDS, &suite->sustained_seconds) &&
           pt_call_count(call, "prompt_tokens", 0, MOST_BENCH_TOKENS, &suite->prompt_tokens) &&
           pt_call_count(call, "generated_tokens", 0, MOST_BENCH_TOKENS,
                         &suite->generated_tokens) &&
           pt_call_count(call, "repeats", 1, PT_MAX_SAMPLES, &suite->repetitions) &&
           pt_call_count(call, "threads", 1, PT_MAX_THREADS, &suite->overrides.threads) &&
           read_kernels(call, &suite->overrides) &&
           (suite->prompt_tokens || suite->generated_tokens ||
            PT_REFUSE(call->error, PT_CAUSE_REQUEST, "with no tokens there is nothing to measure"));
}

static json_t *start_bench(pt_call *call) {
    static const pt_task_kind bench = {"bench", PT_TASK_MEASURES, run_bench, .release = release};
    pt_field field = pt_field_member(&call->body, "test");
    size_t test;
    if (!pt_field_word(&field, PT_SUITE_TESTS, &test))
        return NULL;
    pt_suite suite = pt_suite_of((pt_suite_test)test);
    return read_suite(call, &suite) ? start(call, &bench, (measuring){.suite = suite}) : NULL;
}

const pt_console_route pt_measuring_routes[] = {
    {"GET", "/api/device", .handle = show_device},
    {"POST", "/api/sweeps", .handle = start_sweep,
     .members = "model, effort, goal, backends, apply"},
    {"POST", "/api/tasks/*/apply", .handle = apply, .has_id = true, .uses_database = true},
    {"POST", "/api/undo", .handle = undo, .members = "model"},
    {"POST", "/api/benches", .handle = start_bench,
     .members = "model, test, seconds, prompt_tokens, generated_tokens, repeats, threads, kernels"},
    {0},
};
