// The chat's slash commands.
#pragma once

#include "cli/chat_session.h"

// A slash and a word. A path or a comment in C is a message.
bool cli_is_chat_command(const char *line);
bool cli_run_chat_command(cli_session *session, const char *line, pt_error *error);

// Says which chat is open and with what, and shows its messages.
void cli_show_chat(const json_t *conversation);

// What `palmtune chats` shares with them. `sought` is NULL for all chats.
bool cli_parse_chat_id(const char *text, int64_t *id, pt_error *error);
bool cli_list_chats(const pt_database *database, const char *sought, bool as_json, pt_error *error);
