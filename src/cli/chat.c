#include <unistd.h>

#include "base/numbers.h"
#include "cli/chat_commands.h"
#include "cli/commands.h"
#include "cli/engine.h"
#include "cli/reply_options.h"
#include "cli/reply_output.h"

typedef struct request {
    const char *model;
    bool continues;
    int64_t id;
    cli_reply_options reply;
    pt_overrides overrides;
} request;

static bool parse_id(const cli_option *option, const char *text, pt_error *error) {
    return cli_parse_chat_id(text, option->target, error);
}

static request parse(const cli_call *call) {
    request wanted = {.reply.settings = json_object()};
    const cli_option options[] = {
        CLI_OPTION(NULL, "MODEL", cli_text, &wanted.model,
                   "a name in the library, or a GGUF file; the default model if left out"),
        CLI_OPTION("-m, --model", "MODEL", cli_text, &wanted.model, "the same"),
        CLI_FLAG("--continue", &wanted.continues, "go on with the latest chat"),
        CLI_OPTION("--open", "NUMBER", parse_id, &wanted.id,
                   "go on with one that 'palmtune chats' lists"),
        CLI_SETTING("--tools", "on|off|auto", &wanted.reply, "tools",
                    "offer the model a calculator and the date"),
        CLI_REPLY_OPTIONS(&wanted.reply),
        CLI_FITTED_CONTEXT_OPTION(&wanted.overrides),
        CLI_ENGINE_OPTIONS(&wanted.overrides),
    };
    cli_parse(call, options, PT_COUNT(options));
    if (wanted.continues && wanted.id)
        cli_misuse(call, "--continue and --open exclude each other");
    return wanted;
}

static bool open_conversation(cli_session *session, const request *wanted, pt_error *error) {
    const pt_database *database = &session->database;
    json_t *conversation = wanted->continues ? pt_conversation_latest(database, error)
                           : wanted->id      ? pt_conversation_get(database, wanted->id, error)
                                             : pt_conversation_draft(NULL, error);
    session->conversation = conversation;
    if (!conversation)
        return false;
    json_t *changes = json_pack("{s:O}", "settings", wanted->reply.settings);
    const char *model = wanted->model ? wanted->model : pt_json_text_at(conversation, "model");
    const char *system = wanted->reply.system;
    bool opened =
        pt_conversation_change_text(database, conversation, "model", model, &cli_progress, error) &&
        (!system ||
         pt_conversation_change_text(database, conversation, "system", system, NULL, error)) &&
        pt_conversation_change(database, conversation, changes, NULL, error);
    json_decref(changes);
    return opened;
}

static bool is_blank(pt_span text) {
    return strspn(text.data, " \t\n") == text.size;
}

static bool converse_on_terminal(cli_session *session, pt_error *error) {
    session->editor = cli_editor_open(error);
    if (!session->editor)
        return false;
    cli_show_chat(session->conversation);
    pt_buffer typed = {0};
    while (!session->leaving && !cli_interrupted()) {
        if (!cli_session_read_ahead(session, error))
            cli_note("%s", error->message);
        if (!cli_editor_read(session->editor, "> ", NULL, &typed))
            break;
        pt_span text = pt_buffer_span(&typed);
        if (is_blank(text))
            continue;
        cli_editor_remember(session->editor, text.data);
        bool done =
            pt_buffer_check(&typed, error) &&
            (cli_is_chat_command(text.data) ? cli_run_chat_command(session, text.data, error)
                                            : cli_session_send(session, text, 0, error));
        if (!done && error->cancelled)
            cli_aside("[stopped]");
        else if (!done)
            cli_note("%s", error->message);
        cli_dismiss_ctrl_c();
    }
    pt_buffer_free(&typed);
    cli_editor_close(session->editor);
    return true;
}

// A line ends at CR too; the blank one that CRLF then leaves is skipped like any other.
static bool read_line(pt_buffer *line, pt_error *error) {
    pt_buffer_cut(line, 0);
    for (int byte; (byte = getchar()) != EOF && byte != '\n' && byte != '\r';) {
        if (line->size == PT_MAX_MESSAGE_BYTES)
            return PT_FAIL(error, "a line has more than %d bytes", PT_MAX_MESSAGE_BYTES);
        pt_buffer_add(line, (pt_span){&(char){(char)byte}, 1});
    }
    if (ferror(stdin))
        return PT_FAIL_ERRNO(error, "cannot read standard input");
    if (line->data)
        pt_buffer_cut(line, pt_tidy_text(line->data, line->size));
    return pt_buffer_check(line, error);
}

static bool converse_with_pipe(cli_session *session, pt_error *error) {
    pt_buffer line = {0};
    bool going = cli_session_read_ahead(session, error);
    while (going && !feof(stdin) && !session->leaving && !cli_interrupted())
        going =
            read_line(&line, error) && (is_blank(pt_buffer_span(&line)) ||
                                        cli_session_send(session, pt_buffer_span(&line), 0, error));
    pt_buffer_free(&line);
    return going;
}

bool cli_chat(const cli_call *call, pt_error *error) {
    request wanted = parse(call);
    cli_session session = {.no_speculation = wanted.reply.no_speculation};
    pt_folders folders;
    bool done = pt_folders_find(&folders, error) &&
                pt_database_open(&session.database, folders.data.text, error) &&
                open_conversation(&session, &wanted, error) &&
                cli_session_start(&session, &wanted.overrides, error);
    if (done) {
        done = isatty(STDIN_FILENO) ? converse_on_terminal(&session, error)
                                    : converse_with_pipe(&session, error);
        cli_session_stop(&session);
    }
    json_decref(session.conversation);
    json_decref(wanted.reply.settings);
    pt_database_close(&session.database);
    return done;
}
