#include "tune/open.h"

pt_engine *pt_open_model(pt_setup *setup, const pt_model_file *model, const pt_overrides *overrides,
                         pt_fit_leeway leeway, const pt_notes *notes, const pt_progress *progress,
                         pt_error *error) {
    if (!pt_setup_choose(setup, model, overrides, error))
        return NULL;
    pt_error change;
    pt_engine *engine = pt_fit_open(setup, leeway, &change, progress, error);
    if (!engine)
        return NULL;
    if (change.message[0])
        pt_note(notes, "%s", change.message);
    if (setup->set_aside.message[0])
        pt_note(notes, "not using the tuned settings: %s", setup->set_aside.message);
    if (setup->changed)
        pt_note(notes, "the %s has changed since tuning; 'palmtune tune MODEL' measures again",
                setup->changed);
    if (setup->cores_taken)
        pt_note(notes, "the tuned cores are not all available now; using the best that are");
    if (pt_engine_describe(engine)->cores_refused)
        pt_note(notes, "the system refused to keep the threads on their cores");
    return engine;
}
