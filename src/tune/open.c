#include "tune/open.h"

#include "tune/backend.h"

static pt_engine *open_and_note(pt_setup *setup, const pt_notes *notes, const pt_progress *progress,
                                pt_error *error) {
    pt_error change;
    pt_engine *engine = pt_fit_open(setup, setup->leeway, &change, progress, error);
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

bool pt_setup_can_fall_back(const pt_setup *setup) {
    const pt_backend *wanted = &setup->wanted;
    if (setup->origin == PT_ORIGIN_FLAGS)
        return wanted->device[0] && setup->leeway.device;
    return wanted->device[0] ||
           (wanted->build[0] && setup->origin == PT_ORIGIN_AUTO && !setup->native_lacks);
}

pt_engine *pt_open_on_cpu(pt_setup *setup, const pt_error *why, const pt_notes *notes,
                          const pt_progress *progress, pt_error *error) {
    pt_note(notes, "falling back to the CPU, since %s failed: %s",
            pt_backend_describe(setup->config.backend.build[0] ? &setup->config.backend
                                                               : &setup->wanted)
                .text,
            why->message);
    setup->overrides.context = setup->config.context;
    setup->wanted = (pt_backend){0};
    setup->origin = PT_ORIGIN_AUTO;
    setup->changed = NULL;
    setup->device.memory = pt_memory_read(NULL);
    pt_setup_move(setup, &setup->wanted);
    return open_and_note(setup, notes, progress, error);
}

pt_engine *pt_open_model(pt_setup *setup, const pt_model_file *model, const pt_overrides *overrides,
                         pt_fit_leeway leeway, const pt_notes *notes, const pt_progress *progress,
                         pt_error *error) {
    if (!pt_setup_choose(setup, model, overrides, error))
        return NULL;
    setup->leeway = leeway;
    bool settled = pt_backend_settle(setup, progress, error);
    pt_engine *engine = settled ? open_and_note(setup, notes, progress, error) : NULL;
    // A flag that names nothing that is here is a mistake, and no failure of a device.
    bool mistaken = !settled && setup->origin == PT_ORIGIN_FLAGS;
    if (engine || error->cancelled || mistaken || !pt_setup_can_fall_back(setup))
        return engine;
    return pt_open_on_cpu(setup, error, notes, progress, error);
}
