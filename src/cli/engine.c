#include "cli/engine.h"

#include "base/numbers.h"
#include "cli/console.h"
#include "tune/builds.h"
#include "tune/open.h"

bool cli_tier(const cli_option *option, const char *text, pt_error *error) {
    pt_overrides *overrides = option->target;
    overrides->has_tier = true;
    return pt_tier_parse(text, &overrides->tier, error);
}

bool cli_kv_type(const cli_option *option, const char *text, pt_error *error) {
    pt_overrides *overrides = option->target;
    pt_kv_type type;
    if (!pt_kv_type_parse(text, &type, error))
        return false;
    if (overrides->has_kv_type && overrides->kv_type != type)
        return PT_FAIL(error, "keys and values share one type, and %s is already chosen",
                       pt_kv_type_name(overrides->kv_type));
    overrides->has_kv_type = true;
    overrides->kv_type = type;
    return true;
}

bool cli_context(const cli_option *option, const char *text, pt_error *error) {
    return pt_context_parse(text, option->target, error);
}

static bool take_name(char name[static PT_MAX_NAME], const char *text, pt_error *error) {
    return (text[0] && (size_t)snprintf(name, PT_MAX_NAME, "%s", text) < PT_MAX_NAME) ||
           PT_FAIL(error, "a name has 1 to %d bytes, not '%.80s'", PT_MAX_NAME - 1, text);
}

bool cli_engine(const cli_option *option, const char *text, pt_error *error) {
    pt_backend_choice *choice = option->target;
    choice->engine[0] = '\0';
    return strcasecmp(text, PT_CHOICE_AUTO) == 0 || take_name(choice->engine, text, error);
}

// llama.cpp calls the CPU "none".
bool cli_device_name(const cli_option *option, const char *text, pt_error *error) {
    pt_backend_choice *choice = option->target;
    return take_name(choice->device, strcasecmp(text, "none") == 0 ? PT_CHOICE_CPU : text, error);
}

bool cli_layers(const cli_option *option, const char *text, pt_error *error) {
    pt_backend_choice *choice = option->target;
    choice->has_layers = strcasecmp(text, PT_CHOICE_AUTO) != 0;
    choice->layers = choice->has_layers ? PT_ALL_LAYERS : 0;
    if (!choice->has_layers || strcasecmp(text, "all") == 0)
        return true;
    cli_option number = *option;
    number.target = &choice->layers;
    bool parsed = cli_count(&number, text, error);
    choice->layers = pt_min(choice->layers, PT_ALL_LAYERS);
    return parsed;
}

bool cli_workers(const cli_option *option, const char *text, pt_error *error) {
    return pt_rpc_workers_parse(text, option->target, error);
}

bool cli_flash_attention(const cli_option *option, const char *text, pt_error *error) {
    enum { ON, OFF, AUTO, ONE };
    int place;
    if (!cli_choice(&(cli_option){.value_name = option->value_name, .target = &place}, text, error))
        return false;
    pt_overrides *overrides = option->target;
    overrides->has_flash_attention = place != AUTO;
    overrides->flash_attention = place == ON || place == ONE;
    return true;
}

void cli_note_settings(const pt_setup *setup) {
    cli_note("this model is %s; running with %s", setup->tuned ? "tuned" : "not tuned",
             pt_config_describe(&setup->config).text);
}

static pt_engine *open_engine(pt_setup *setup, const char *name, const pt_overrides *overrides,
                              pt_fit_leeway leeway, pt_error *error) {
    pt_model_file model;
    if (!cli_find_model(&model, name, error))
        return NULL;
    pt_engine *engine =
        pt_open_model(setup, &model, overrides, leeway, &cli_notes, &cli_progress, error);
    cli_progress_clear();
    return engine;
}

pt_engine *cli_open_engine(pt_setup *setup, const char *name, const pt_overrides *overrides,
                           pt_error *error) {
    pt_engine *engine = open_engine(setup, name, overrides, (pt_fit_leeway){0}, error);
    if (engine && setup->tuned)
        cli_note_settings(setup);
    return engine;
}

pt_engine *cli_open_fitted_engine(pt_setup *setup, const char *name, const pt_overrides *overrides,
                                  pt_error *error) {
    return open_engine(setup, name, overrides, pt_fit_leeway_of(overrides), error);
}

void cli_print_builds(const json_t *builds) {
    if (json_array_size(builds) == 0)
        puts("Builds    none; to use llama.cpp, " PT_HOW_TO_GET_LLAMACPP);
    for (size_t i = 0; i < json_array_size(builds); i++) {
        const json_t *build = json_array_get(builds, i);
        const char *failure = pt_json_text_at(build, "error");
        const char *label = i ? "" : "Builds";
        if (failure)
            cli_line("%-9s %s: of no use: %s", label, pt_json_text_at(build, "name"), failure);
        else
            cli_line("%-9s %s: llama.cpp %s, at %s", label, pt_json_text_at(build, "name"),
                     pt_json_span_at(build, "version").data, pt_json_text_at(build, "path"));
    }
}
