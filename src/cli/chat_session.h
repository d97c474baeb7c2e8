// A chat on the command line: the open conversation, and the thread that answers it.
#pragma once

#include "chat/builtin/turn.h"
#include "chat/worker.h"
#include "cli/chat_editor.h"

typedef struct cli_session {
    pt_database database;
    json_t *conversation;
    bool no_speculation;
    cli_editor *editor; // NULL for piped input.
    bool leaving;
    pt_worker *worker;
    // The rest is for the worker's thread.
    pt_notes notes;
    bool in_foreground;
    pt_buffer held_notes; // Lines that would have broken into the user's typing.
} cli_session;

bool cli_session_start(cli_session *session, const pt_overrides *overrides, pt_error *error);
void cli_session_stop(cli_session *session);

// Shows the turn as it goes. `text` and `replaces` are a pt_turn's.
bool cli_session_send(cli_session *session, pt_span text, int64_t replaces, pt_error *error);

// Has the model read the conversation while the user types.
bool cli_session_read_ahead(cli_session *session, pt_error *error);

bool cli_session_delete(cli_session *session, int64_t id, pt_error *error);
