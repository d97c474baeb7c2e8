#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "store/conversation_export.h"
#include "store/conversations.h"
#include "support/check.h"
#include "support/scratch.h"

static pt_error error;

static pt_database open_database(void **state) {
    pt_database database;
    assert_succeeded(pt_database_open(&database, *state, &error), &error);
    sqlite3_exec(database.handle, "PRAGMA synchronous = OFF", NULL, NULL, NULL);
    return database;
}

static json_t *messages_of(const json_t *conversation) {
    return json_object_get(conversation, "messages");
}

static bool replace(const pt_database *database, json_t *conversation, size_t kept,
                    const char *text) {
    json_t *messages = json_pack("[{s:s, s:s?}]", "role", "user", "content", text);
    bool added = pt_conversation_add(database, conversation, kept, messages, &error);
    json_decref(messages);
    return added;
}

static void say(const pt_database *database, json_t *conversation, const char *text) {
    size_t count = json_array_size(messages_of(conversation));
    assert_succeeded(replace(database, conversation, count, text), &error);
}

static json_t *start(const pt_database *database, const char *text) {
    json_t *conversation = pt_conversation_draft(NULL, &error);
    say(database, conversation, text);
    return conversation;
}

static void update(const pt_database *database, json_t *conversation, const char *json) {
    json_t *changes = json_loads(json, 0, NULL);
    assert_succeeded(pt_conversation_update(database, conversation, changes, &error), &error);
    json_decref(changes);
}

// Takes over `rows`, and compares one member of each, joined by '|'.
static void assert_column(json_t *rows, const char *name, const char *expected) {
    assert_succeeded(rows, &error);
    pt_buffer joined = {0};
    for (size_t i = 0; i < json_array_size(rows); i++)
        pt_buffer_print(&joined, "%s%s", i ? "|" : "",
                        pt_json_text_at(json_array_get(rows, i), name));
    assert_string_equal(pt_buffer_span(&joined).data, expected);
    pt_buffer_free(&joined);
    json_decref(rows);
}

static void assert_stored(const pt_database *database, json_t *conversation, const char *expected) {
    assert_succeeded(pt_conversation_refresh(database, conversation, &error), &error);
    assert_column(json_incref(messages_of(conversation)), "content", expected);
}

static const char rich_messages[] =
    "[{\"role\": \"user\", \"content\": \"Six\\ntimes seven?\"},"
    " {\"role\": \"assistant\", \"content\": \"\", \"reasoning_content\": \"Hm.\\nA tool.\","
    "  \"tool_calls\": [{\"id\": \"c\", \"function\": {\"name\": \"f\", \"arguments\": {\"x\": "
    "6}}}]},"
    " {\"role\": \"tool\", \"content\": \"42\", \"tool_call_id\": \"c\", \"name\": \"f\"},"
    " {\"role\": \"assistant\", \"content\": \"```\\n42\\u0000\\u00e9\","
    "  \"reply\": {\"tokens\": 3, \"tokens_per_second\": 12.5, \"finish\": \"stopped\"}}]";

static void all_that_is_stored_comes_back(void **state) {
    pt_database database = open_database(state);
    json_t *written = pt_conversation_draft(NULL, &error);
    json_t *messages = json_loads(rich_messages, JSON_ALLOW_NUL, NULL);
    update(&database, written, "{\"system\": \"Be brief.\", \"settings\": {\"top_p\": 0.1}}");
    assert_succeeded(pt_conversation_add(&database, written, 0, messages, &error), &error);
    update(&database, written, "{\"settings\": {\"tools\": true}}");

    json_t *read = pt_conversation_get(&database, pt_id_of(written), &error);
    assert_true(json_equal(messages_of(read), messages));
    assert_true(pt_json_number_at(json_object_get(read, "settings"), "top_p") == 0.1);
    assert_true(json_is_true(json_object_get(json_object_get(read, "settings"), "tools")));

    static const char expected[] =
        "# Six times seven?\n\n## System\n\nBe brief.\n\n## User\n\nSix\ntimes seven?\n\n"
        "## Assistant\n\n> Hm.\n> A tool.\n\n    f {\"x\": 6}\n\n## Tool\n\n    42\n\n"
        "## Assistant\n\n```\n42\0\u00e9\n```\n";
    pt_buffer text = {0};
    assert_succeeded(pt_conversation_markdown(read, &text, &error), &error);
    assert_memory_equal(text.data, expected, pt_min(text.size + 1, sizeof expected));
    pt_buffer_free(&text);
    json_decref(read);
    json_decref(messages);
    json_decref(written);
    pt_database_close(&database);
}

static void the_title_follows_the_first_message_until_renamed(void **state) {
    pt_database database = open_database(state);
    json_t *first = start(&database, "One");
    json_decref(start(&database, "Two"));
    assert_column(pt_conversations_list(&database, &error), "title", "Two|One");
    assert_succeeded(replace(&database, first, 0, "Uno"), &error);
    assert_column(pt_conversations_list(&database, &error), "title", "Uno|Two");
    update(&database, first, "{\"title\": \"'); DROP TABLE messages; --\"}");
    assert_succeeded(replace(&database, first, 0, "Eins"), &error);
    assert_column(pt_conversations_list(&database, &error), "title",
                  "'); DROP TABLE messages; --|Two");
    json_decref(first);
    pt_database_close(&database);
}

static void search_takes_text_as_text_in_any_case(void **state) {
    pt_database database = open_database(state);
    json_t *first = start(&database, "Hello");
    say(&database, first, "a line\n\u00C9t\u00E9 in \u041C\u041E\u0421\u041A\u0412\u0410\nanother");
    update(&database, first, "{\"system\": \"Speak as a pirate\", \"title\": \"Trips\"}");
    json_decref(start(&database, "100% of a_b (hello"));
    static const char *const cases[][2] = {
        {"HELLO", "100% of a_b (hello|Hello"},
        {"\u00E9T\u00C9 IN \u043C\u043E", "\u00C9t\u00E9 in \u041C\u041E\u0421\u041A\u0412\u0410"},
        {"PIRATE", "Speak as a pirate"},
        {"trips", "Trips"},
        {"%", "100% of a_b (hello"},
        {"(h", "100% of a_b (hello"},
        {"H_llo", ""},
        {"H.llo", ""},
        {"' OR ''='", ""},
    };
    for (size_t i = 0; i < PT_COUNT(cases); i++)
        assert_column(pt_conversations_search(&database, cases[i][0], &error), "excerpt",
                      cases[i][1]);
    assert_failed_with(pt_conversations_search(&database, "\xff", &error), &error, "not UTF-8");
    assert_failed_with(pt_conversations_search(&database, "", &error), &error, "0 bytes");
    json_decref(first);
    pt_database_close(&database);
}

static void an_excerpt_splits_no_character(void **state) {
    pt_database database = open_database(state);
#define FOUR "\U0001F642\U0001F642\U0001F642\U0001F642"
    json_decref(start(&database, FOUR FOUR FOUR "x" FOUR FOUR FOUR));
    assert_column(pt_conversations_search(&database, "X", &error), "excerpt",
                  FOUR FOUR "x" FOUR FOUR);
    pt_database_close(&database);
}

static void a_replacement_that_fails_changes_nothing(void **state) {
    pt_database database = open_database(state);
    json_t *conversation = start(&database, "a");
    say(&database, conversation, "b");
    assert_failed_with(replace(&database, conversation, 0, NULL), &error, "NOT NULL");
    assert_stored(&database, conversation, "a|b");
    json_t *draft = pt_conversation_draft(NULL, &error);
    assert_false(replace(&database, draft, 0, NULL));
    say(&database, draft, "c");
    assert_column(pt_conversations_list(&database, &error), "title", "c|a");
    json_decref(draft);
    json_decref(conversation);
    pt_database_close(&database);
}

static void nobody_undoes_what_another_has_added(void **state) {
    pt_database ours = open_database(state);
    pt_database theirs = open_database(state);
    json_t *seen = start(&ours, "a");
    json_t *also_seen = pt_conversation_latest(&theirs, &error);
    say(&theirs, also_seen, "b");
    assert_succeeded(replace(&ours, seen, 0, "c"), &error);
    assert_stored(&theirs, also_seen, "b|c");

    assert_succeeded(pt_conversation_erase(&theirs, pt_id_of(seen), &error), &error);
    json_decref(start(&theirs, "another chat"));
    assert_failed_with(replace(&ours, seen, 1, "d"), &error, "there is no chat 1");
    assert_int_equal(error.cause, PT_CAUSE_NOT_FOUND);
    json_decref(also_seen);
    json_decref(seen);
    pt_database_close(&theirs);
    pt_database_close(&ours);
}

static bool file_holds(const pt_database *database, size_t chat) {
    char word[32];
    snprintf(word, sizeof word, "<chat %zu>", chat);
    size_t size;
    char *bytes = pt_read_file(database->path.text, 1 << 26, &size, &error);
    bool held = pt_span_find((pt_span){bytes, size}, pt_span_of(word)) != NULL;
    free(bytes);
    return held;
}

// Edits and deletions make SQLite move rows between pages, which can leave copies behind.
static void erased_text_is_gone_from_the_file(void **state) {
    pt_database database = open_database(state);
    json_t *chats[24];
    for (size_t i = 0; i < PT_COUNT(chats); i++)
        chats[i] = pt_conversation_draft(NULL, &error);
    pt_random random = {3};
    for (size_t step = 0; step < 600; step++) {
        size_t chat = step < PT_COUNT(chats) ? step : pt_random_next(&random) % PT_COUNT(chats);
        size_t count = json_array_size(messages_of(chats[chat]));
        pt_buffer text = {0};
        for (size_t i = 1 + pt_random_next(&random) % (step % 20 ? 40 : 900); i > 0; i--)
            pt_buffer_print(&text, "<chat %zu>", chat);
        size_t kept = step % 5 ? count : count - pt_min(count, 2);
        assert_succeeded(replace(&database, chats[chat], kept, text.data), &error);
        pt_buffer_free(&text);
    }
    for (size_t i = 0; i < PT_COUNT(chats); i++) {
        assert_true(file_holds(&database, i));
        assert_succeeded(pt_conversation_erase(&database, pt_id_of(chats[i]), &error), &error);
        assert_false(file_holds(&database, i));
        json_decref(chats[i]);
    }
    assert_int_equal(count_scratch_files(state), 1);
    assert_failed_with(pt_conversation_erase(&database, 1, &error), &error, "there is no chat 1");
    pt_database_close(&database);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(all_that_is_stored_comes_back),
        SCRATCH_TEST(the_title_follows_the_first_message_until_renamed),
        SCRATCH_TEST(search_takes_text_as_text_in_any_case),
        SCRATCH_TEST(an_excerpt_splits_no_character),
        SCRATCH_TEST(a_replacement_that_fails_changes_nothing),
        SCRATCH_TEST(nobody_undoes_what_another_has_added),
        SCRATCH_TEST(erased_text_is_gone_from_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
