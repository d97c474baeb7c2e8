#include "tune/backend.h"

#include <stdlib.h>

#include "base/shell.h"
#include "engine/llamacpp/llamacpp.h"
#include "tune/builds.h"

static bool is(const char *word, const char *meaning) {
    return strcasecmp(word, meaning) == 0;
}

static void set_name(char name[static PT_MAX_NAME], const char *text) {
    snprintf(name, PT_MAX_NAME, "%s", text);
}

static bool names_a_place(const pt_backend_choice *choice) {
    return choice->engine[0] || (choice->device[0] && !is(choice->device, PT_CHOICE_AUTO));
}

// Its build may still be the native engine or any build, and its device any device or RPC.
static pt_backend backend_of(const pt_backend_choice *choice) {
    pt_backend backend = {0};
    set_name(backend.build, choice->engine);
    if (!is(choice->device, PT_CHOICE_CPU) && !is(choice->device, PT_CHOICE_AUTO))
        set_name(backend.device, choice->device);
    if (!choice->device[0] && choice->layers > 0)
        set_name(backend.device, PT_CHOICE_ANY_DEVICE);
    if (backend.device[0])
        backend.layers = choice->has_layers ? choice->layers : PT_ALL_LAYERS;
    if (backend.device[0] && !backend.build[0])
        set_name(backend.build, PT_CHOICE_ANY_BUILD);
    return backend;
}

static bool check_choice(const pt_backend_choice *choice, pt_error *error) {
    pt_backend backend = backend_of(choice);
    if (is(backend.build, PT_CHOICE_NATIVE) && backend.device[0])
        return PT_REFUSE(error, PT_CAUSE_REQUEST,
                         "the native engine runs every layer on the CPU; a device needs llama.cpp");
    if (is(choice->device, PT_CHOICE_CPU) && choice->layers > 0)
        return PT_REFUSE(error, PT_CAUSE_REQUEST,
                         "with the CPU as the device, the layers to offload are 0, not %zu",
                         choice->layers);
    return true;
}

static bool is_stored(const pt_backend_choice *setting) {
    return setting->engine[0] || setting->device[0];
}

static bool load_setting(const pt_setup *setup, pt_backend_choice *setting, pt_error *error) {
    const char *folder = setup->folders.data.text;
    return pt_backend_choice_load(folder, &setup->model, setting, error) &&
           (is_stored(setting) || pt_backend_choice_load(folder, NULL, setting, error));
}

// The flags, with what those that belong to one engine imply.
static pt_backend_choice flags_of(const pt_overrides *overrides) {
    pt_backend_choice flags = overrides->backend;
    if (!flags.device[0] && overrides->workers.text[0])
        set_name(flags.device, PT_CHOICE_RPC);
    if (!flags.engine[0] && (overrides->has_tier || overrides->needs_logits))
        set_name(flags.engine, PT_CHOICE_NATIVE);
    if (!names_a_place(&flags) && flags.has_layers && flags.layers == 0)
        set_name(flags.device, PT_CHOICE_CPU);
    return flags;
}

static void want(pt_setup *setup, const pt_backend_choice *choice, pt_origin origin) {
    setup->wanted = backend_of(choice);
    setup->origin = origin;
    // The CPU with the engine left open is the measured winner, if that runs there.
    if (!setup->wanted.build[0] && !setup->measured.backend.device[0])
        setup->wanted = setup->measured.backend;
}

// Flags that name no place move the layers or the attention of the one that is chosen.
static void adjust(pt_setup *setup, const pt_backend_choice *flags) {
    pt_backend *wanted = &setup->wanted;
    bool offloads = !names_a_place(flags) && flags->layers > 0;
    bool plain_attention =
        setup->overrides.has_flash_attention && !setup->overrides.flash_attention;
    if (offloads && !wanted->device[0])
        *wanted = (pt_backend){PT_CHOICE_ANY_BUILD, PT_CHOICE_ANY_DEVICE, 0, false};
    if (offloads)
        wanted->layers = flags->layers;
    if (plain_attention && !flags->engine[0] &&
        (!wanted->build[0] || is(wanted->build, PT_CHOICE_NATIVE)))
        set_name(wanted->build, PT_CHOICE_ANY_BUILD);
    if (offloads || plain_attention)
        setup->origin = PT_ORIGIN_FLAGS;
}

static bool check_engine(const pt_setup *setup, pt_error *error) {
    const pt_overrides *overrides = &setup->overrides;
    bool native = is(setup->wanted.build, PT_CHOICE_NATIVE);
    if (native && overrides->has_flash_attention && !overrides->flash_attention)
        return PT_REFUSE(error, PT_CAUSE_REQUEST,
                         "the native engine always uses its tiled attention");
    if (!native && overrides->has_tier)
        return PT_REFUSE(error, PT_CAUSE_REQUEST, "only the native engine has kernels to choose");
    if (!native && overrides->needs_logits)
        return PT_REFUSE(error, PT_CAUSE_REQUEST,
                         "this needs every logit of a text, which only the native engine gives");
    return true;
}

bool pt_backend_choose(pt_setup *setup, pt_error *error) {
    const pt_backend_choice flags = flags_of(&setup->overrides);
    pt_backend_choice setting = {0};
    bool follows_setting = !setup->overrides.untuned && !flags.engine[0] && !flags.device[0];
    if (!check_choice(&flags, error) || (follows_setting && !load_setting(setup, &setting, error)))
        return false;
    if (names_a_place(&flags))
        want(setup, &flags, PT_ORIGIN_FLAGS);
    else if (names_a_place(&setting))
        want(setup, &setting, PT_ORIGIN_SETTING);
    else
        setup->wanted = setup->measured.backend;
    adjust(setup, &flags);
    return check_engine(setup, error);
}

static bool refuse_device(const pt_builds *builds, const char *device, pt_error *error) {
    if (builds->count == 0)
        return PT_REFUSE(error, PT_CAUSE_NOT_FOUND, "llama.cpp is not installed; %s",
                         pt_shell_is_open() ? PT_APP_IS_CPU_ONLY : PT_HOW_TO_GET_LLAMACPP);
    size_t failed = 0;
    while (failed < builds->count && builds->failures[failed].message[0])
        failed++;
    if (failed == builds->count || builds->unreached.message[0]) {
        *error = failed == builds->count ? builds->failures[0] : builds->unreached;
        return false;
    }
    return PT_REFUSE(error, PT_CAUSE_NOT_FOUND,
                     "llama.cpp (%s) reaches no device%s%s; 'palmtune device' lists them",
                     builds->count == 1 ? builds->places[0].name : "any build",
                     is(device, PT_CHOICE_ANY_DEVICE) ? "" : " called ",
                     is(device, PT_CHOICE_ANY_DEVICE) ? "" : device);
}

// The first build that `backend` stands for and that has its device. It gets both their names.
static bool find_place(const char *folder, const pt_rpc_workers *workers, pt_backend *backend,
                       pt_llamacpp_build *build, const pt_progress *progress, pt_error *error) {
    pt_builds *builds = pt_builds_list(folder, backend->build, error);
    if (!builds)
        return false;
    size_t place = 0;
    char device[PT_MAX_NAME] = "";
    for (; place < builds->count; place++) {
        if (!pt_builds_inspect(builds, place, workers, progress, error)) {
            free(builds);
            return false;
        }
        if (!builds->failures[place].message[0] &&
            (!backend->device[0] ||
             pt_build_find_device(&builds->builds[place], backend->device, device)))
            break;
    }
    bool found = place < builds->count || refuse_device(builds, backend->device, error);
    if (found) {
        *build = builds->builds[place];
        set_name(backend->build, build->name);
        set_name(backend->device, device);
    }
    free(builds);
    return found;
}

// The stored workers are contacted only for a device of theirs.
static bool load_workers(const char *folder, const pt_backend *backend, pt_rpc_workers *workers,
                         pt_error *error) {
    return workers->text[0] || !strcasestr(backend->device, PT_CHOICE_RPC) ||
           (pt_rpc_workers_load(folder, workers, error) &&
            (workers->text[0] ||
             PT_REFUSE(error, PT_CAUSE_NOT_FOUND,
                       "no RPC workers are named; 'palmtune backend rpc HOST:PORT,...' does so")));
}

bool pt_backend_settle(pt_setup *setup, const pt_progress *progress, pt_error *error) {
    pt_backend backend = setup->wanted;
    if (setup->config.backend.build[0] || !backend.build[0] || is(backend.build, PT_CHOICE_NATIVE))
        return true;
    const char *folder = setup->folders.data.text;
    if (!load_workers(folder, &backend, &setup->workers, error) ||
        !find_place(folder, &setup->workers, &backend, &setup->build, progress, error))
        return false;
    pt_setup_move(setup, &backend);
    return true;
}

pt_engine *pt_backend_prepare_on(const pt_setup *setup, const pt_llamacpp_build *build,
                                 pt_error *error) {
    const char *path = setup->model.path.text;
    if (!build)
        return pt_native_engine_prepare(
            &(pt_native_source){path, setup->folders.packed.text, pt_memory_read}, error);
    const pt_llamacpp_source source = {
        .path = path,
        .build = build,
        .rpc_workers = setup->workers.text[0] ? setup->workers.text : NULL,
        .folder = setup->folders.states.text,
    };
    return pt_llamacpp_engine_prepare(&source, error);
}

pt_engine *pt_backend_hand_over(pt_setup *setup, const char *engine, const pt_progress *progress,
                                pt_error *error) {
    if (is(engine, PT_CHOICE_NATIVE))
        return NULL;
    const pt_error lack = *error;
    setup->wanted = (pt_backend){0};
    set_name(setup->wanted.build, engine[0] ? engine : PT_CHOICE_ANY_BUILD);
    setup->native_lacks = true;
    if (pt_backend_settle(setup, progress, error))
        return pt_backend_prepare_on(setup, &setup->build, error);
    pt_error_prefix(error, "%s, so it needs llama.cpp", lack.message);
    error->cause = PT_CAUSE_UNSUPPORTED;
    return NULL;
}

pt_engine *pt_backend_prepare(pt_setup *setup, const pt_progress *progress, pt_error *error) {
    if (!pt_backend_settle(setup, progress, error))
        return NULL;
    if (setup->config.backend.build[0])
        return pt_backend_prepare_on(setup, &setup->build, error);
    pt_engine *engine = pt_backend_prepare_on(setup, NULL, error);
    if (engine || error->cause != PT_CAUSE_UNSUPPORTED)
        return engine;
    return pt_backend_hand_over(
        setup, is(setup->wanted.build, PT_CHOICE_NATIVE) ? PT_CHOICE_NATIVE : "", progress, error);
}

bool pt_backend_is_overruled(const pt_setup *setup, const pt_backend *winner, bool *overruled,
                             pt_error *error) {
    pt_backend_choice setting;
    if (!load_setting(setup, &setting, error))
        return false;
    pt_backend pinned = backend_of(&setting);
    if (is(pinned.build, PT_CHOICE_NATIVE))
        pinned = (pt_backend){0};
    else if (!pinned.build[0])
        set_name(pinned.build, winner->build);
    *overruled = names_a_place(&setting) &&
                 !(pt_backend_same_place(&pinned, winner) && pinned.layers == winner->layers);
    return true;
}

static bool pin(const char *folder, pt_backend_choice *choice, const pt_progress *progress,
                pt_error *error) {
    pt_backend backend = backend_of(choice);
    pt_rpc_workers workers = {""};
    pt_llamacpp_build build;
    if (!backend.build[0] || is(backend.build, PT_CHOICE_NATIVE))
        return true;
    if (!load_workers(folder, &backend, &workers, error) ||
        !find_place(folder, &workers, &backend, &build, progress, error))
        return false;
    *choice = (pt_backend_choice){.has_layers = true, .layers = backend.layers};
    set_name(choice->engine, backend.build);
    set_name(choice->device, backend.device[0] ? backend.device : PT_CHOICE_CPU);
    return true;
}

bool pt_backend_set(const pt_folders *folders, const pt_model_file *model,
                    pt_backend_choice *choice, const pt_progress *progress, pt_error *error) {
    if (is(choice->device, PT_CHOICE_AUTO) && (choice->engine[0] || choice->has_layers))
        return PT_REFUSE(error, PT_CAUSE_REQUEST, "Auto chooses the engine and the layers itself");
    return check_choice(choice, error) && pin(folders->data.text, choice, progress, error) &&
           pt_backend_choice_save(folders->data.text, model, choice, error);
}

pt_backend_text pt_backend_choice_describe(const pt_backend_choice *choice) {
    pt_backend backend = backend_of(choice);
    if (!backend.build[0])
        return names_a_place(choice) ? (pt_backend_text){"the CPU"} : (pt_backend_text){"Auto"};
    return pt_backend_describe(is(backend.build, PT_CHOICE_NATIVE) ? &(pt_backend){0} : &backend);
}

static json_t *describe_setting(const pt_backend_choice *choice) {
    json_t *object = pt_backend_choice_json(choice);
    json_object_set_new(object, "text", pt_json_text(pt_backend_choice_describe(choice).text));
    return object;
}

json_t *pt_backend_report(const pt_folders *folders, const pt_model_file *model,
                          const pt_progress *progress, pt_error *error) {
    const char *folder = folders->data.text;
    pt_rpc_workers workers;
    pt_backend_choice overall;
    pt_backend_choice own = {0};
    if (!pt_rpc_workers_load(folder, &workers, error) ||
        !pt_backend_choice_load(folder, NULL, &overall, error) ||
        (model && !pt_backend_choice_load(folder, model, &own, error)))
        return NULL;
    pt_builds *builds = pt_builds_survey(folder, "", &(pt_rpc_workers){""}, progress, error);
    if (!builds)
        return NULL;
    json_t *report = json_pack("{so so so so?}", "builds", pt_builds_json(builds), "rpc_workers",
                               pt_json_text(workers.text), "setting", describe_setting(&overall),
                               "model_setting", is_stored(&own) ? describe_setting(&own) : NULL);
    free(builds);
    return report;
}
