// Answers requests with the one model that is loaded. One thread uses a runner.
#pragma once

#include "base/notes.h"
#include "chat/reply/reply.h"
#include "tune/setup.h"

typedef struct pt_runner pt_runner;

typedef struct pt_runner_options {
    pt_overrides overrides;
    const pt_notes *notes; // NULL, or it must outlive the runner.
    bool saves_state;      // To disk, so that other chats and later runs need not read it again.
} pt_runner_options;

pt_runner *pt_runner_create(const pt_runner_options *options, pt_error *error);

// Saves the state that is worth it, first.
void pt_runner_free(pt_runner *runner);

// Loads a model in place of another, unless it is loaded. Answering does this by itself.
bool pt_runner_load(pt_runner *runner, const char *model, const pt_progress *progress,
                    pt_error *error);

// NULL when no model is loaded.
const pt_setup *pt_runner_setup(const pt_runner *runner);
struct pt_loaded_model *pt_runner_model(const pt_runner *runner);

typedef struct pt_outcome {
    size_t context;
    size_t prompt_tokens;
    size_t dropped_messages;     // The oldest after the system prompt, which the model did not see.
    pt_generation_report report; // A stop string finishes it as PT_FINISH_END_OF_TEXT.
    double first_token_seconds;  // From the call on, loading included.
    double busy_cores; // Our processor time over the time that passed, from that token on.
    json_t *message;   // From pt_reply_finish. The caller releases it.
} pt_outcome;

// Each function may be NULL.
typedef struct pt_listener {
    // The request is accepted, and the outcome has its first three fields.
    void (*on_start)(void *context, const pt_outcome *outcome);
    void (*on_token)(void *context, const pt_written *written); // Before the parts that it makes.
    pt_part_sink *on_part;
    void *context;
} pt_listener;

// `progress` is asked after each token too. Cancelling before the first token is a failure; after
// it the reply so far is the result, finished as PT_FINISH_STOPPED.
bool pt_runner_answer(pt_runner *runner, const pt_request *request, const pt_listener *listener,
                      const pt_progress *progress, pt_outcome *outcome, pt_error *error);

// Leaves the runner this to do when it rests: to load the model and read as much as the next
// request will share with `chat`, which may have no messages, whatever the user says next. With a
// NULL chat, it takes up the state that was saved last.
bool pt_runner_expect(pt_runner *runner, const char *model, const pt_chat *chat, pt_error *error);

// The work between requests: saving state, reading ahead, and giving up memory that is short. It
// goes on at the next call from where `progress` cancelled it.
void pt_runner_rest(pt_runner *runner, const pt_progress *progress);

void pt_runner_unload(pt_runner *runner);
