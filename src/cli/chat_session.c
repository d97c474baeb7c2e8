#include "cli/chat_session.h"

#include "cli/console.h"
#include "cli/reply_output.h"

// A job, and all that the three kinds of it take and give.
typedef struct errand {
    bool (*run)(struct errand *errand, pt_runner *runner);
    cli_session *session;
    pt_span text;
    int64_t id;
    cli_reply_output output;
    pt_error *error;
    bool succeeded;
} errand;

static void take_note(void *context, const char *line) {
    cli_session *session = context;
    if (session->in_foreground)
        cli_note("%s", line);
    else
        pt_buffer_add(&session->held_notes, (pt_span){line, strlen(line) + 1});
}

static void show_held_notes(cli_session *session) {
    const pt_buffer *held = &session->held_notes;
    for (size_t at = 0; at < held->size; at += strlen(held->data + at) + 1)
        cli_note("%s", held->data + at);
    pt_buffer_free(&session->held_notes);
}

bool cli_session_start(cli_session *session, const pt_overrides *overrides, pt_error *error) {
    session->notes = (pt_notes){take_note, session};
    pt_worker_options options = {
        .runner = {.overrides = *overrides, .notes = &session->notes, .saves_state = true},
        .queue_length = 1};
    session->worker = pt_worker_start(&options, error);
    return session->worker != NULL;
}

void cli_session_stop(cli_session *session) {
    pt_worker_stop(session->worker);
    show_held_notes(session);
}

static void run_errand(void *context, pt_runner *runner) {
    errand *work = context;
    work->session->in_foreground = true;
    show_held_notes(work->session);
    work->succeeded = work->run(work, runner);
    work->session->in_foreground = false;
}

static bool wait_for(errand work) {
    pt_job job = {.run = run_errand, .context = &work};
    if (!pt_worker_submit(work.session->worker, &job, work.error))
        return false;
    pt_worker_collect(work.session->worker, &job);
    return work.succeeded;
}

static void show_message(void *output, const json_t *message) {
    if (pt_has_role(message, "user"))
        return;
    // Scripts get a line for each answer, even an empty one.
    if (pt_has_role(message, "assistant") && !json_object_get(message, "tool_calls"))
        cli_show_part(output, &(pt_part){.kind = PT_PART_ANSWER, .text = pt_span_of("")});
    cli_end_line(output);
    cli_show_details(message);
    cli_progress_restart();
}

static bool take_turn(errand *work, pt_runner *runner) {
    cli_session *session = work->session;
    pt_turn turn = {.text = work->text,
                    .replaces = work->id,
                    .no_speculation = session->no_speculation,
                    .on_part = cli_show_part,
                    .on_message = show_message,
                    .context = &work->output};
    cli_progress_restart();
    bool taken = pt_turn_take(runner, &session->database, session->conversation, &turn,
                              &(pt_progress){cli_reply_progress, &work->output}, work->error);
    cli_end_line(&work->output);
    session->leaving |= work->output.failed;
    return taken;
}

bool cli_session_send(cli_session *session, pt_span text, int64_t replaces, pt_error *error) {
    return wait_for((errand){take_turn, session, .text = text, .id = replaces, .error = error});
}

static bool expect(errand *work, pt_runner *runner) {
    return pt_conversation_expect(runner, work->session->conversation, work->error);
}

bool cli_session_read_ahead(cli_session *session, pt_error *error) {
    return wait_for((errand){expect, session, .error = error});
}

static bool delete(errand *work, pt_runner *runner) {
    return pt_conversation_delete(&work->session->database, work->id, runner, work->error);
}

bool cli_session_delete(cli_session *session, int64_t id, pt_error *error) {
    return wait_for((errand){delete, session, .id = id, .error = error});
}
