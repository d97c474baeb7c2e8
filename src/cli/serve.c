#include <math.h>

#include "base/numbers.h"
#include "cli/commands.h"
#include "cli/engine.h"
#include "server/http.h"
#include "server/server.h"

static bool serve(const pt_server_options *options, pt_error *error) {
    pt_server *server = pt_server_start(options, &cli_progress, error);
    if (!server)
        return false;
    const pt_access *access = pt_server_access(server);
    cli_progress_hide();
    if (!access->is_loopback)
        cli_note("other devices can connect; the key and all text cross the network unencrypted");
    cli_line("address  %s/v1", access->url);
    cli_line("key      %s", access->key.text);
    pt_buffer link = {0};
    pt_access_link(access, &link);
    cli_line("console  %s", pt_buffer_span(&link).data);
    pt_buffer_free(&link);
    if (fflush(stdout) == 0)
        cli_wait_for_interrupt();
    pt_server_stop(server);
    return true;
}

bool cli_serve(const cli_call *call, pt_error *error) {
    pt_server_options wanted = {
        .access.port = PT_STORED_PORT,
        .worker = {.runner.notes = &cli_notes, .queue_length = PT_USUAL_QUEUE_LENGTH}};
    pt_overrides *overrides = &wanted.worker.runner.overrides;
    cli_text_list hosts = {0};
    cli_text_list origins = {0};
    float idle_seconds = PT_USUAL_IDLE_SECONDS;
    bool keeps_no_state = false;
    const cli_option options[] = {
        CLI_OPTION("-m, --model", "MODEL", cli_text, &wanted.model,
                   "load this now, and answer with it unless a request names another"),
        CLI_OPTION("--host", "ADDRESS", cli_text, &wanted.access.host,
                   "127.0.0.1 unless given; 0.0.0.0 serves the local network"),
        CLI_OPTION("--port", "N", cli_integer, &wanted.access.port,
                   "kept for later starts; 0 takes any free one, this time only",
                   CLI_RANGE(0, PT_MAX_PORT)),
        CLI_OPTION("--api-key", "KEY", cli_text, &wanted.access.key,
                   "use this in place of the stored key, this time only"),
        CLI_FLAG("--new-key", &wanted.access.renews_key, "replace the stored key"),
        CLI_OPTION("--allow-host", "NAME", cli_texts, &hosts,
                   "a name that clients call this device by; may repeat"),
        CLI_OPTION("--allow-origin", "URL", cli_texts, &origins,
                   "a site whose pages may call the API; may repeat"),
        CLI_OPTION("--queue", "N", cli_count, &wanted.worker.queue_length,
                   "the most requests that may wait", CLI_RANGE(0, PT_MAX_CONNECTIONS * 3.0 / 4)),
        CLI_OPTION("--idle, --sleep-idle-seconds", "SECONDS", cli_float, &idle_seconds,
                   "unload the model after so long with no request; 0 or -1 for never",
                   CLI_RANGE(-1, 1e6)),
        CLI_FLAG("--no-speculation", &wanted.no_speculation, "decode one token at a time"),
        CLI_FLAG("--no-saved-state", &keeps_no_state, "keep nothing of any prompt on disk"),
        CLI_FITTED_CONTEXT_OPTION(overrides),
        CLI_ENGINE_OPTIONS(overrides),
    };
    cli_parse(call, options, PT_COUNT(options));
    if (wanted.access.key && wanted.access.renews_key)
        cli_misuse(call, "give --api-key or --new-key, not both");
    wanted.hosts = (pt_names){hosts.items, hosts.count};
    wanted.origins = (pt_names){origins.items, origins.count};
    wanted.worker.idle_seconds = fmaxf(idle_seconds, 0);
    wanted.worker.runner.saves_state = !keeps_no_state;
    return serve(&wanted, error);
}
