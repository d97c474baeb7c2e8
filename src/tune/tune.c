#include "tune/tune.h"

#include <stdlib.h>

#include "store/lock.h"
#include "store/results.h"
#include "tune/accelerators.h"
#include "tune/applied.h"
#include "tune/backend.h"
#include "tune/engine_probe.h"
#include "tune/record.h"

enum { LONGEST_TEXT = 4096 }; // Trials are shorter where memory holds less.

typedef struct job {
    const pt_tuning *tuning;
    pt_verdict *verdict;
    pt_database database;
    pt_builds *builds;
    const pt_progress *progress;
    pt_error *error;
} job;

static void report_arm(void *context, const pt_race *race, const pt_arm *arm) {
    const job *run = context;
    json_t *described = pt_record_arm(&run->verdict->search, &run->verdict->contest, race, arm);
    run->tuning->on_arm(run->tuning->context, described);
    json_decref(described);
}

// A build that is of no use has its place too, which records why. The workers run as one device.
static size_t list_places(const pt_builds *builds, pt_backend *places) {
    size_t count = builds->count;
    for (size_t i = 0; i < builds->count; i++) {
        const pt_llamacpp_build *build = &builds->builds[i];
        pt_backend place = {0};
        snprintf(place.build, sizeof place.build, "%s", builds->places[i].name);
        places[i] = place;
        for (size_t j = 0; j < build->device_count; j++)
            if (build->devices[j].kind != PT_ACCELERATOR_RPC &&
                pt_build_find_device(build, build->devices[j].name, place.device))
                places[count++] = place;
        if (pt_build_find_device(build, PT_CHOICE_RPC, place.device))
            places[count++] = place;
    }
    return count;
}

static bool run_contest(job *run, size_t layers) {
    pt_verdict *verdict = run->verdict;
    pt_search *search = &verdict->search;
    verdict->contest = (pt_contest){
        .plan = &search->plan,
        .effort = search->effort,
        .rig = &search->rig,
        .baseline = verdict->setup.native_lacks ? verdict->setup.config : search->winner,
        .prefill_rate = verdict->findings.speeds.prefill,
        .places = pt_allocate(run->builds->count * (1 + PT_MAX_ACCELERATORS), sizeof(pt_backend),
                              run->error),
        .layers = layers,
    };
    if (!verdict->contest.places)
        return false;
    verdict->contest.place_count = list_places(run->builds, verdict->contest.places);
    if (!pt_contest_run(&verdict->contest, run->progress, run->error))
        return false;
    pt_findings_extend(&verdict->findings, &verdict->contest);
    return true;
}

static bool run_search(const job *run) {
    pt_verdict *verdict = run->verdict;
    if (!pt_search_run(&verdict->search, run->progress, run->error))
        return false;
    pt_findings_draw(&verdict->findings, &verdict->search);
    return true;
}

// The engine that the model would run on untuned. A child is not started yet, since its failure
// would only be the first result.
static pt_engine *open_first(const job *run) {
    pt_setup *setup = &run->verdict->setup;
    pt_engine *engine = pt_backend_prepare_on(setup, NULL, run->error);
    if (!engine && run->error->cause == PT_CAUSE_UNSUPPORTED)
        engine = pt_backend_hand_over(setup, run->tuning->engine, run->progress, run->error);
    if (engine &&
        pt_fit_shrink(engine, &setup->config, setup->device.memory,
                      (pt_fit_leeway){.context = true}, &(pt_error){0}, run->error) &&
        pt_engine_configure(engine, &setup->config, run->error) &&
        (setup->native_lacks || pt_engine_load(engine, run->progress, run->error)))
        return engine;
    pt_engine_close(engine);
    return NULL;
}

static bool find_builds(job *run) {
    const pt_tuning *tuning = run->tuning;
    pt_setup *setup = &run->verdict->setup;
    const char *folder = setup->folders.data.text;
    setup->workers = tuning->workers;
    if (!setup->workers.text[0] && !pt_rpc_workers_load(folder, &setup->workers, run->error))
        return false;
    run->builds =
        pt_builds_survey(folder, tuning->engine, &setup->workers, run->progress, run->error);
    return run->builds != NULL;
}

static bool measure(job *run) {
    pt_verdict *verdict = run->verdict;
    pt_search *search = &verdict->search;
    search->plan = pt_plan_for(&verdict->setup.device);
    pt_engine *engine = open_first(run);
    if (!engine)
        return false;
    size_t layers = pt_engine_describe(engine)->layers;
    pt_probe probe;
    if (!pt_engine_probe_open(&probe, engine, &verdict->setup, run->builds, run->error))
        return false;
    search->rig.probe = &probe;
    if (run->tuning->on_arm)
        search->rig.watcher = (pt_watcher){report_arm, run};
    bool finished = (verdict->setup.native_lacks || run_search(run)) &&
                    (run->builds->count == 0 || run_contest(run, layers));
    search->rig.probe = NULL;
    search->rig.watcher = (pt_watcher){0};
    pt_engine_probe_close(&probe);
    return finished;
}

static bool note_trials(const job *run) {
    const pt_setup *setup = &run->verdict->setup;
    const pt_contest *contest = &run->verdict->contest;
    for (size_t i = 0; i < contest->place_count; i++) {
        const pt_backend *place = &contest->places[i];
        const pt_llamacpp_build *build = pt_builds_get(run->builds, place->build, &(pt_error){0});
        pt_backend names = *place;
        char *rest = names.device;
        while (place->device[0] && rest)
            if (!pt_accelerator_note_trial(setup->folders.data.text, &setup->device, build,
                                           strsep(&rest, ","), pt_contest_rejection(contest, place),
                                           run->error))
                return false;
    }
    return true;
}

static bool describe_winner(const job *run) {
    pt_verdict *verdict = run->verdict;
    const pt_search *search = &verdict->search;
    const pt_config *winner = &verdict->findings.winner->config;
    pt_tuned *tuned = &verdict->tuned;
    *tuned = pt_findings_to_store(&verdict->findings, verdict->setup.native_lacks
                                                          ? &search->plan.first_guess
                                                          : &search->winner);
    tuned->decode_rate = verdict->findings.speeds.decode;
    if (winner->backend.build[0]) {
        tuned->llamacpp = *winner;
        snprintf(tuned->build_version, sizeof tuned->build_version, "%s",
                 pt_builds_get(run->builds, winner->backend.build, run->error)->version);
    }
    return pt_backend_is_overruled(&verdict->setup, &winner->backend, &verdict->overruled,
                                   run->error);
}

bool pt_verdict_apply(const pt_verdict *verdict, const pt_database *database, pt_error *error) {
    return pt_applied_save(&verdict->setup, database, pt_goal_name(verdict->search.rig.goal),
                           &verdict->tuned, error);
}

static bool measure_and_store(job *run) {
    pt_verdict *verdict = run->verdict;
    bool finished = find_builds(run) && measure(run);
    if (!finished && verdict->search.rig.trials == 0)
        return false;
    verdict->result = pt_record_tune(&verdict->setup, &verdict->search, &verdict->contest,
                                     finished ? &verdict->findings : NULL);
    return pt_results_add(&run->database, verdict->result, &verdict->entry,
                          finished ? run->error : &(pt_error){0}) &&
           finished && note_trials(run) &&
           pt_progress_report(run->progress, "storing the winner", 1, run->error) &&
           describe_winner(run) &&
           (!run->tuning->apply || pt_verdict_apply(verdict, &run->database, run->error));
}

// Whatever can refuse does so before anything is measured.
static bool tune_alone(job *run) {
    const pt_tuning *tuning = run->tuning;
    pt_verdict *verdict = run->verdict;
    const pt_overrides overrides = {.untuned = true, .context = LONGEST_TEXT};
    pt_model_file model;
    verdict->search.effort = tuning->effort;
    if (!pt_rig_start(&verdict->search.rig, tuning->surroundings, tuning->goal, run->error) ||
        !pt_model_file_find(&model, tuning->model, run->progress, run->error) ||
        !pt_setup_choose(&verdict->setup, &model, &overrides, run->error) ||
        !pt_database_open(&run->database, verdict->setup.folders.data.text, run->error))
        return false;
    bool tuned = measure_and_store(run);
    free(run->builds);
    pt_database_close(&run->database);
    return tuned;
}

pt_verdict *pt_tune(const pt_tuning *tuning, const pt_progress *progress, pt_error *error) {
    pt_measuring_lock lock;
    if (!pt_measuring_lock_take(&lock, progress, error))
        return NULL;
    pt_verdict *verdict = pt_allocate(1, sizeof *verdict, error);
    if (verdict && !tune_alone(&(job){tuning, verdict, .progress = progress, .error = error})) {
        pt_verdict_free(verdict);
        verdict = NULL;
    }
    pt_measuring_lock_release(&lock);
    return verdict;
}

void pt_verdict_free(pt_verdict *verdict) {
    json_decref(verdict->result);
    pt_search_free(&verdict->search);
    free(verdict->contest.places);
    pt_contest_free(&verdict->contest);
    free(verdict);
}
