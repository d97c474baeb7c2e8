#include "cli/chat_commands.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "chat/builtin/reply_settings.h"
#include "cli/console.h"
#include "cli/json.h"
#include "cli/reply_options.h"
#include "cli/reply_output.h"
#include "cli/text.h"
#include "store/conversation_export.h"
#include "store/library/library.h"

bool cli_parse_chat_id(const char *text, int64_t *id, pt_error *error) {
    return cli_integer(&(cli_option){.target = id, CLI_RANGE(1, 1e15)}, text, error) ||
           PT_FAIL(error, "a chat is called by its number in the list, not '%.80s'", text);
}

bool cli_list_chats(const pt_database *database, const char *sought, bool as_json,
                    pt_error *error) {
    json_t *listing = sought ? pt_conversations_search(database, sought, error)
                             : pt_conversations_list(database, error);
    if (!listing || as_json)
        return listing && cli_print_json(listing, error);
    if (!json_array_size(listing))
        cli_note(sought ? "no chat has that text" : "there are no chats yet");
    cli_show_listing(listing);
    json_decref(listing);
    return true;
}

static const char *field(const cli_session *session, const char *name) {
    return pt_json_text_at(session->conversation, name);
}

void cli_show_chat(const json_t *conversation) {
    const char *model = pt_json_text_at(conversation, "model");
    if (pt_id_of(conversation))
        cli_aside("Chat %" PRId64 " with %s: %s", pt_id_of(conversation), pt_last_part(model),
                  pt_json_text_at(conversation, "title"));
    else
        cli_aside("A new chat with %s. /help lists the commands.", pt_last_part(model));
    cli_show_transcript(conversation);
}

// Takes over `conversation`, which is NULL after a failure.
static bool switch_to(cli_session *session, json_t *conversation) {
    if (!conversation)
        return false;
    json_decref(session->conversation);
    session->conversation = conversation;
    cli_show_chat(conversation);
    return true;
}

static bool start_new(cli_session *session, const char *argument, pt_error *error) {
    (void)argument;
    return switch_to(session, pt_conversation_draft(session->conversation, error));
}

static bool list(cli_session *session, const char *argument, pt_error *error) {
    return cli_list_chats(&session->database, *argument ? argument : NULL, false, error);
}

static bool open_chat(cli_session *session, const char *argument, pt_error *error) {
    int64_t id;
    return cli_parse_chat_id(argument, &id, error) &&
           switch_to(session, pt_conversation_get(&session->database, id, error));
}

static bool change(cli_session *session, const char *name, const char *text, pt_error *error) {
    cli_progress_restart();
    return pt_conversation_change_text(&session->database, session->conversation, name, text,
                                       &cli_progress, error);
}

static bool set_system(cli_session *session, const char *argument, pt_error *error) {
    bool none = pt_span_is_any_case(pt_span_of(argument), "off");
    if (*argument && !change(session, "system", none ? "" : argument, error))
        return false;
    const char *system = field(session, "system");
    cli_aside("The system prompt is%s", *system ? ":" : " the model's own, if it has one.");
    if (*system) {
        cli_write_text(stdout, pt_span_of(system));
        putchar('\n');
    }
    return true;
}

static const json_t *last_turn(const cli_session *session, pt_error *error) {
    const json_t *message = pt_turn_last(session->conversation);
    if (!message)
        pt_error_set(error, "this chat has no message yet");
    return message;
}

static bool regenerate(cli_session *session, const char *text, pt_error *error) {
    const json_t *last = last_turn(session, error);
    return last && cli_session_send(session, pt_span_of(text), pt_id_of(last), error);
}

static bool edit(cli_session *session, const char *argument, pt_error *error) {
    if (*argument)
        return regenerate(session, argument, error);
    const json_t *last = last_turn(session, error);
    if (!last)
        return false;
    pt_buffer text = {0};
    bool edited = true;
    if (cli_editor_read(session->editor, "edit> ", pt_json_text_at(last, "content"), &text) &&
        text.size) {
        cli_editor_remember(session->editor, text.data);
        edited = pt_buffer_check(&text, error) && regenerate(session, text.data, error);
    }
    pt_buffer_free(&text);
    return edited;
}

static bool rename_chat(cli_session *session, const char *title, pt_error *error) {
    if (!change(session, "title", title, error))
        return false;
    cli_aside("The title is now: %s", title);
    return true;
}

// No shell has seen the argument, but users type it as they would there.
static bool expand_path(pt_path *path, const char *typed, pt_error *error) {
    int size = (int)strlen(typed);
    if (size > 2 && strchr("'\"", *typed) && typed[size - 1] == *typed) {
        typed++;
        size -= 2;
    }
    const char *home = getenv("HOME");
    return home && strncmp(typed, "~/", 2) == 0
               ? pt_path_format(path, error, "%s%.*s", home, size - 1, typed + 1)
               : pt_path_format(path, error, "%.*s", size, typed);
}

static bool export(cli_session *session, const char *argument, pt_error *error) {
    pt_path path;
    if (!last_turn(session, error) ||
        !(*argument ? expand_path(&path, argument, error)
                    : pt_path_format(&path, error, "chat-%" PRId64 ".md",
                                     pt_id_of(session->conversation))) ||
        !pt_conversation_refresh(&session->database, session->conversation, error) ||
        !pt_conversation_export(session->conversation, path.text, error))
        return false;
    cli_aside("Wrote %s", path.text);
    return true;
}

static bool confirms(cli_session *session, const json_t *doomed) {
    cli_aside("Chat %" PRId64 ": %s", pt_id_of(doomed), pt_json_text_at(doomed, "title"));
    pt_buffer answer = {0};
    bool confirmed =
        cli_editor_read(session->editor, "Delete it for good? [y/N] ", NULL, &answer) &&
        (pt_span_is_any_case(pt_buffer_span(&answer), "y") ||
         pt_span_is_any_case(pt_buffer_span(&answer), "yes"));
    pt_buffer_free(&answer);
    return confirmed;
}

static bool delete(cli_session *session, const char *argument, pt_error *error) {
    int64_t id = pt_id_of(session->conversation);
    if (!(*argument ? cli_parse_chat_id(argument, &id, error) : last_turn(session, error) != NULL))
        return false;
    json_t *doomed = pt_conversation_get(&session->database, id, error);
    if (!doomed)
        return false;
    bool confirmed = confirms(session, doomed);
    json_decref(doomed);
    if (confirmed && !cli_session_delete(session, id, error))
        return false;
    cli_aside(confirmed ? "Deleted." : "Kept.");
    if (!confirmed || id != pt_id_of(session->conversation))
        return true;
    json_object_del(session->conversation, "system"); // It is deleted too.
    return start_new(session, "", error);
}

static bool set_switch(cli_session *session, const char *name, const char *argument,
                       pt_error *error) {
    if (!*argument)
        return true;
    json_t *value = cli_switch(argument, error);
    if (!value)
        return false;
    json_t *changes = json_pack("{s:{s:o}}", "settings", name, value);
    bool changed =
        pt_conversation_change(&session->database, session->conversation, changes, NULL, error);
    json_decref(changes);
    return changed;
}

static bool set_thinking(cli_session *session, const char *argument, pt_error *error) {
    static const char *const states[] = {[PT_THINKING_DEFAULT] = "as the model has it",
                                         [PT_THINKING_ON] = "on, if the model can think",
                                         [PT_THINKING_OFF] = "off"};
    if (!set_switch(session, "thinking", argument, error))
        return false;
    cli_aside("Thinking is %s.",
              states[pt_reply_thinking(json_object_get(session->conversation, "settings"))]);
    return true;
}

static bool set_tools(cli_session *session, const char *argument, pt_error *error) {
    if (!set_switch(session, "tools", argument, error))
        return false;
    cli_aside("The tools for arithmetic and the date are %s.",
              pt_conversation_has_tools(session->conversation) ? "on" : "off");
    return true;
}

static bool set_model(cli_session *session, const char *argument, pt_error *error) {
    pt_path model;
    if (*argument &&
        !(expand_path(&model, argument, error) && change(session, "model", model.text, error)))
        return false;
    cli_aside("The model is %s.", field(session, "model"));
    if (*argument)
        return true;
    json_t *library = pt_library_list(error);
    for (size_t i = 0; i < json_array_size(library); i++)
        if (!json_is_true(json_object_get(json_array_get(library, i), "stand_in")))
            cli_line("  %s", pt_json_text_at(json_array_get(library, i), "name"));
    bool listed = library != NULL;
    json_decref(library);
    return listed;
}

static bool quit(cli_session *session, const char *argument, pt_error *error) {
    (void)argument;
    (void)error;
    session->leaving = true;
    return true;
}

typedef bool handler(cli_session *session, const char *argument, pt_error *error);

static handler help;

static const struct command {
    const char *name;
    const char *argument; // In brackets if it may be left out.
    handler *run;
    const char *summary;
} commands[] = {
    {"new", "", start_new, "start another chat"},
    {"list", "", list, "list the chats"},
    {"search", "TEXT", list, "list those with TEXT"},
    {"open", "NUMBER", open_chat, "go on with a chat"},
    {"edit", "[TEXT]", edit, "change your last message"},
    {"regenerate", "", regenerate, "answer it again"},
    {"system", "[TEXT|off]", set_system, "the system prompt"},
    {"think", "[on|off|auto]", set_thinking, "thinking before answers"},
    {"tools", "[on|off|auto]", set_tools, "arithmetic and the date"},
    {"model", "[MODEL]", set_model, "list models, or take one"},
    {"rename", "TITLE", rename_chat, "give this chat a title"},
    {"export", "[FILE]", export, "write Markdown, or .json"},
    {"delete", "[NUMBER]", delete, "delete a chat"},
    {"help", "", help, "show this"},
    {"quit", "", quit, "leave, as Ctrl-D does"},
    {"exit", "", quit, "the same"},
};

static bool help(cli_session *session, const char *argument, pt_error *error) {
    (void)session;
    (void)argument;
    (void)error;
    for (const struct command *each = commands; each < commands + PT_COUNT(commands); each++)
        printf("/%s %-*s%s\n", each->name, 20 - (int)strlen(each->name), each->argument,
               each->summary);
    puts("\nCtrl-C stops a reply. For another line, type\nAlt-Enter, or \\ and Enter.");
    return true;
}

static pt_span name_in(const char *line) {
    pt_span name = {line + 1, 0};
    while (isalpha((unsigned char)name.data[name.size]))
        name.size++;
    return name;
}

bool cli_is_chat_command(const char *line) {
    return line[0] == '/' && name_in(line).size && strchr(" \t\n", line[1 + name_in(line).size]);
}

static bool run(const struct command *command, cli_session *session, const char *rest,
                pt_error *error) {
    pt_buffer argument = {0};
    pt_buffer_add_text(&argument, rest + strspn(rest, " \t\n"));
    while (argument.size && strchr(" \t\n", argument.data[argument.size - 1]))
        pt_buffer_cut(&argument, argument.size - 1);
    bool fits = argument.size ? *command->argument != '\0' : !isupper(*command->argument);
    bool done = (fits || PT_FAIL(error, "expected '/%s%s%s'", command->name,
                                 *command->argument ? " " : "", command->argument)) &&
                pt_buffer_check(&argument, error) && command->run(session, argument.data, error);
    pt_buffer_free(&argument);
    return done;
}

bool cli_run_chat_command(cli_session *session, const char *line, pt_error *error) {
    pt_span name = name_in(line);
    for (size_t i = 0; i < PT_COUNT(commands); i++)
        if (pt_span_is_any_case(name, commands[i].name))
            return run(&commands[i], session, name.data + name.size, error);
    return PT_FAIL(error, "there is no /%.*s (see /help); a space before it makes it a message",
                   PT_SPAN_ARGUMENTS(name));
}
