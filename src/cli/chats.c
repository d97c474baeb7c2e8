#include "base/numbers.h"
#include "cli/chat_commands.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/text.h"
#include "store/conversation_export.h"

typedef struct request {
    cli_text_list operands;
    bool json;
    pt_database database;
    json_t *conversation; // The one that the first operand numbers.
} request;

static bool list(const request *asked, pt_error *error) {
    return cli_list_chats(&asked->database, asked->operands.items[0], asked->json, error);
}

static bool show(const request *asked, pt_error *error) {
    if (asked->json)
        return cli_print_json(json_incref(asked->conversation), error);
    pt_buffer text = {0};
    bool made = pt_conversation_markdown(asked->conversation, &text, error);
    if (made)
        cli_write_text(stdout, pt_buffer_span(&text));
    pt_buffer_free(&text);
    return made;
}

static bool export(const request *asked, pt_error *error) {
    return pt_conversation_export(asked->conversation, asked->operands.items[1], error);
}

static bool rename_chat(const request *asked, pt_error *error) {
    return pt_conversation_change_text(&asked->database, asked->conversation, "title",
                                       asked->operands.items[1], NULL, error);
}

static bool delete(const request *asked, pt_error *error) {
    return pt_conversation_delete(&asked->database, pt_id_of(asked->conversation), NULL, error);
}

#define ACTIONS "list|search|show|export|rename|delete"

static const struct action {
    bool (*run)(const request *asked, pt_error *error);
    size_t operands;
    bool has_json;
    const char *usage;
} actions[] = {
    {list, 0, true, "list [--json]"},
    {list, 1, true, "search TEXT [--json]"},
    {show, 1, true, "show NUMBER [--json]"},
    {export, 2, false, "export NUMBER FILE"},
    {rename_chat, 2, false, "rename NUMBER TITLE"},
    {delete, 1, false, "delete NUMBER"},
};

bool cli_chats(const cli_call *call, pt_error *error) {
    request asked = {0};
    int choice = 0;
    const cli_option options[] = {
        CLI_OPTION(NULL, ACTIONS, cli_choice, &choice, "what to do; list by default"),
        CLI_OPTION(NULL, "OPERAND...", cli_texts, &asked.operands,
                   "the TEXT to search for; or a chat's NUMBER, and its FILE or TITLE",
                   .repeats = true),
        CLI_FLAG("--json", &asked.json, "list, search or show as JSON"),
    };
    cli_parse(call, options, PT_COUNT(options));
    const struct action *action = &actions[choice];
    if (asked.operands.count != action->operands || (asked.json && !action->has_json))
        cli_misuse(call, "expected 'palmtune chats %s'", action->usage);
    int64_t id = 0;
    if (action->run != list && !cli_parse_chat_id(asked.operands.items[0], &id, error))
        cli_misuse(call, "%s", error->message);
    if (!pt_database_open_usual(&asked.database, error))
        return false;
    asked.conversation = id ? pt_conversation_get(&asked.database, id, error) : NULL;
    bool done = (!id || asked.conversation) && action->run(&asked, error);
    json_decref(asked.conversation);
    pt_database_close(&asked.database);
    return done;
}
