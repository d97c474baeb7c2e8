#include "tune/tune.h"

#include <stdlib.h>

#include "store/lock.h"
#include "tune/engine_probe.h"

static pt_verdict *search_on_engine(const pt_setup *setup, pt_effort effort,
                                    const pt_progress *progress, pt_error *error) {
    const pt_plan plan = pt_plan_for(&setup->device);
    pt_engine *engine = pt_native_engine_open(setup->model.path.text, &plan.first_guess,
                                              setup->folders.packed.text, progress, error);
    if (!engine)
        return NULL;
    pt_probe probe;
    pt_verdict *verdict = NULL;
    if (pt_engine_probe_open(&probe, engine, error)) {
        verdict = pt_search(&plan, effort, &probe, progress, error);
        pt_engine_probe_close(&probe);
    }
    pt_engine_close(engine);
    return verdict;
}

static pt_verdict *tune_alone(const pt_tuning *tuning, const pt_progress *progress, pt_setup *setup,
                              pt_error *error) {
    // Looking up the stored settings finds a database that cannot be used before, not after.
    const pt_overrides overrides = {.untuned = !tuning->apply};
    pt_model_file model;
    if (!pt_model_file_find(&model, tuning->model, progress, error) ||
        !pt_setup_choose(setup, &model, &overrides, error))
        return NULL;
    pt_verdict *verdict = search_on_engine(setup, tuning->effort, progress, error);
    if (!verdict || !tuning->apply ||
        (pt_progress_report(progress, "storing the winner", 1, error) &&
         pt_setup_store(setup, &verdict->winner, error)))
        return verdict;
    free(verdict);
    return NULL;
}

pt_verdict *pt_tune(const pt_tuning *tuning, const pt_progress *progress, pt_setup *setup,
                    pt_error *error) {
    pt_measuring_lock lock;
    if (!pt_measuring_lock_take(&lock, progress, error))
        return NULL;
    pt_verdict *verdict = tune_alone(tuning, progress, setup, error);
    pt_measuring_lock_release(&lock);
    return verdict;
}
