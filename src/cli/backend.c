#include "tune/backend.h"
#include "base/numbers.h"
#include "cli/commands.h"
#include "cli/engine.h"
#include "cli/json.h"
#include "tune/builds.h"

typedef struct request {
    const char *operands[2];
    const char *model_name;
    pt_backend_choice choice;
    bool json;
    pt_folders folders;
    const pt_model_file *model; // NULL for every model.
} request;

static bool list(request *asked, pt_error *error) {
    json_t *report = pt_backend_report(&asked->folders, asked->model, &cli_progress, error);
    if (!report || asked->json)
        return report && cli_print_json(report, error);
    const char *workers = pt_json_text_at(report, "rpc_workers");
    cli_progress_clear();
    cli_print_builds(json_object_get(report, "builds"));
    cli_line("%-9s %s", "Workers", workers ? workers : "none");
    cli_line("%-9s %s", "Backend", pt_json_text_at(json_object_get(report, "setting"), "text"));
    if (pt_json_member(report, "model_setting"))
        cli_line("%-9s %s", "Model",
                 pt_json_text_at(json_object_get(report, "model_setting"), "text"));
    json_decref(report);
    return true;
}

static bool add(request *asked, pt_error *error) {
    pt_llamacpp_build build;
    if (!pt_builds_add(asked->folders.data.text, asked->operands[0], asked->operands[1], &build,
                       &cli_progress, error))
        return false;
    cli_progress_clear();
    cli_line("%s is llama.cpp %s, with %zu device%s besides the CPU", build.name, build.version,
             build.device_count, build.device_count == 1 ? "" : "s");
    return true;
}

static bool remove_build(request *asked, pt_error *error) {
    return pt_registered_build_remove(asked->folders.data.text, asked->operands[0], error);
}

static bool name_workers(request *asked, pt_error *error) {
    pt_rpc_workers workers;
    return pt_rpc_workers_parse(asked->operands[0], &workers, error) &&
           pt_rpc_workers_save(asked->folders.data.text, &workers, error);
}

static bool reset(request *asked, pt_error *error) {
    return pt_backend_set(&asked->folders, asked->model, &asked->choice, &cli_progress, error);
}

static bool use(request *asked, pt_error *error) {
    if (!cli_device_name(&(cli_option){.target = &asked->choice}, asked->operands[0], error) ||
        !pt_backend_set(&asked->folders, asked->model, &asked->choice, &cli_progress, error))
        return false;
    cli_progress_clear();
    cli_line("the backend of %s is %s",
             asked->model ? asked->model->name : "every model without its own",
             pt_backend_choice_describe(&asked->choice).text);
    return true;
}

#define ACTIONS "list|add|remove|rpc|use|reset"

static const struct action {
    bool (*run)(request *asked, pt_error *error);
    size_t operands;
    bool takes_model;
    const char *usage;
} actions[] = {
    {list, 0, true, "list [-m MODEL] [--json]"},
    {add, 2, false, "add NAME PATH"},
    {remove_build, 1, false, "remove NAME"},
    {name_workers, 1, false, "rpc HOST:PORT,...|none"},
    {use, 1, true, "use auto|cpu|DEVICE [-ngl N] [--engine ENGINE] [-m MODEL]"},
    {reset, 0, true, "reset [-m MODEL]"},
};

bool cli_backend(const cli_call *call, pt_error *error) {
    request asked = {0};
    int place = 0;
    const cli_option options[] = {
        CLI_OPTION(NULL, ACTIONS, cli_choice, &place, "what to do; list by default"),
        CLI_OPTION(
            NULL, "NAME", cli_text, &asked.operands[0],
            "a build's name; for rpc, HOST:PORT,... or none; for use, auto, cpu or a device"),
        CLI_OPTION(NULL, "PATH", cli_text, &asked.operands[1], "a llama-server, or its folder"),
        CLI_OPTION("-m, --model", "MODEL", cli_text, &asked.model_name,
                   "list, use or reset for this model alone"),
        CLI_BUILD_OPTION(&asked.choice, "use this engine: native, or a build's name"),
        CLI_LAYERS_OPTION(&asked.choice),
        CLI_FLAG("--json", &asked.json, "list as JSON"),
    };
    cli_parse(call, options, PT_COUNT(options));
    const struct action *action = &actions[place];
    size_t operands = (size_t)(asked.operands[0] != NULL) + (asked.operands[1] != NULL);
    if (operands != action->operands || (asked.model_name && !action->takes_model) ||
        (asked.json && action->run != list) ||
        ((asked.choice.engine[0] || asked.choice.has_layers) && action->run != use))
        cli_misuse(call, "expected 'palmtune backend %s'", action->usage);
    pt_model_file model;
    asked.model = asked.model_name ? &model : NULL;
    return pt_folders_find(&asked.folders, error) &&
           (!asked.model || cli_find_model(&model, asked.model_name, error)) &&
           action->run(&asked, error);
}
