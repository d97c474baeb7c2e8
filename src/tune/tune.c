#include "tune/tune.h"

#include <stdlib.h>

#include "store/lock.h"
#include "store/results.h"
#include "tune/applied.h"
#include "tune/engine_probe.h"
#include "tune/fit_setup.h"
#include "tune/record.h"

enum { LONGEST_TEXT = 4096 }; // Trials are shorter where memory holds less.

static bool search_on_engine(pt_verdict *verdict, const pt_progress *progress, pt_error *error) {
    pt_search *search = &verdict->search;
    search->plan = pt_plan_for(&verdict->setup.device);
    pt_engine *engine = pt_fit_open(&verdict->setup, (pt_fit_leeway){.context = true},
                                    &(pt_error){0}, progress, error);
    if (!engine)
        return false;
    pt_probe probe;
    bool finished = false;
    if (pt_engine_probe_open(&probe, engine, error)) {
        search->rig.probe = &probe;
        finished = pt_search_run(search, progress, error);
        search->rig.probe = NULL;
        pt_engine_probe_close(&probe);
    }
    pt_engine_close(engine);
    return finished;
}

static bool search_and_store(pt_verdict *verdict, const pt_tuning *tuning,
                             const pt_database *database, const pt_progress *progress,
                             pt_error *error) {
    const pt_search *search = &verdict->search;
    if (!search_on_engine(verdict, progress, error)) {
        if (search->rig.trials > 0) {
            verdict->result = pt_record_tune(&verdict->setup, search, NULL);
            pt_results_add(database, verdict->result, NULL, &(pt_error){0});
        }
        return false;
    }
    pt_findings_draw(&verdict->findings, search);
    verdict->result = pt_record_tune(&verdict->setup, search, &verdict->findings);
    const pt_tuned tuned = pt_findings_to_store(&verdict->findings, &search->winner);
    return pt_results_add(database, verdict->result, NULL, error) &&
           pt_progress_report(progress, "storing the winner", 1, error) &&
           (!tuning->apply ||
            pt_applied_save(&verdict->setup, database, pt_goal_name(tuning->goal), &tuned, error));
}

// Whatever can refuse does so before anything is measured.
static bool tune_alone(pt_verdict *verdict, const pt_tuning *tuning, const pt_progress *progress,
                       pt_error *error) {
    const pt_overrides overrides = {.untuned = true, .context = LONGEST_TEXT};
    pt_model_file model;
    pt_database database;
    verdict->search.effort = tuning->effort;
    if (!pt_rig_start(&verdict->search.rig, tuning->surroundings, tuning->goal, error) ||
        !pt_model_file_find(&model, tuning->model, progress, error) ||
        !pt_setup_choose(&verdict->setup, &model, &overrides, error) ||
        !pt_database_open(&database, verdict->setup.folders.data.text, error))
        return false;
    bool tuned = search_and_store(verdict, tuning, &database, progress, error);
    pt_database_close(&database);
    return tuned;
}

pt_verdict *pt_tune(const pt_tuning *tuning, const pt_progress *progress, pt_error *error) {
    pt_measuring_lock lock;
    if (!pt_measuring_lock_take(&lock, progress, error))
        return NULL;
    pt_verdict *verdict = pt_allocate(1, sizeof *verdict, error);
    if (verdict && !tune_alone(verdict, tuning, progress, error)) {
        pt_verdict_free(verdict);
        verdict = NULL;
    }
    pt_measuring_lock_release(&lock);
    return verdict;
}

void pt_verdict_free(pt_verdict *verdict) {
    json_decref(verdict->result);
    pt_search_free(&verdict->search);
    free(verdict);
}
