#include "cli/engine.h"

#include "cli/console.h"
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

bool cli_fixed(const cli_option *option, const char *text, pt_error *error) {
    int ignored;
    cli_option choice = {.value_name = option->value_name, .target = &ignored};
    if (cli_choice(&choice, text, error))
        return true;
    pt_error_prefix(error, "%s", option->help);
    return false;
}

void cli_note_settings(const pt_setup *setup) {
    cli_note("this model is %s; running with %s", setup->tuned ? "tuned" : "not tuned",
             cli_describe_config(&setup->config).text);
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

cli_description cli_describe_team(const pt_team *team) {
    cli_description description;
    snprintf(description.text, sizeof description.text, "%zu thread%s on core%s %.60s",
             team->threads, team->threads == 1 ? "" : "s",
             pt_cpu_set_count(&team->cpus) == 1 ? "" : "s", pt_cpu_set_format(&team->cpus).text);
    return description;
}

cli_description cli_describe_config(const pt_config *config) {
    cli_description description;
    snprintf(description.text, sizeof description.text,
             "%s kernels, %s cache, prefill with %.90s, decode with %.90s",
             pt_tier_name(config->tier), pt_kv_type_name(config->kv_type),
             cli_describe_team(&config->prefill).text, cli_describe_team(&config->decode).text);
    return description;
}
