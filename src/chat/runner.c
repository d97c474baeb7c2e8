// Which model is loaded, and when. Whatever runs one shares the measuring lock while it does.
#include "chat/runner.h"

#include <stdlib.h>

#include "base/clock.h"
#include "chat/answer.h"
#include "store/lock.h"
#include "tune/open.h"

typedef struct expectation {
    char *model; // NULL for none.
    bool has_chat;
    pt_chat chat; // With its own copies.
} expectation;

struct pt_runner {
    pt_runner_options options;
    pt_loaded_model *model;
    expectation expected;
    bool unsaved; // The model may have read something since its state was last looked at.
};

pt_runner *pt_runner_create(const pt_runner_options *options, pt_error *error) {
    pt_runner *runner = pt_allocate(1, sizeof *runner, error);
    if (runner)
        runner->options = *options;
    return runner;
}

static void expect_nothing(pt_runner *runner) {
    expectation *expected = &runner->expected;
    free(expected->model);
    json_decref(expected->chat.messages);
    json_decref(expected->chat.tools);
    json_decref(expected->chat.variables);
    *expected = (expectation){0};
}

void pt_runner_unload(pt_runner *runner) {
    expect_nothing(runner);
    pt_loaded_model_close(runner->model);
    runner->model = NULL;
    runner->unsaved = false;
}

void pt_runner_free(pt_runner *runner) {
    if (runner)
        pt_runner_unload(runner);
    free(runner);
}

const pt_setup *pt_runner_setup(const pt_runner *runner) {
    return runner->model ? &runner->model->setup : NULL;
}

pt_loaded_model *pt_runner_model(const pt_runner *runner) {
    return runner->model;
}

static bool load(pt_runner *runner, const char *name, const pt_progress *progress,
                 pt_error *error) {
    const pt_loaded_model *model = runner->model;
    if (model && strcmp(model->name, name) == 0 &&
        pt_loaded_model_is_at(model, model->setup.model.path.text))
        return true;
    pt_model_file file;
    if (!pt_model_file_find(&file, name, progress, error))
        return false;
    if (model && pt_loaded_model_is_at(model, file.path.text))
        return true;
    pt_loaded_model_close(runner->model);
    if (file.stand_in)
        pt_note(runner->options.notes, PT_STAND_IN_NOTE, name);
    runner->model = pt_loaded_model_open(&file, &runner->options, progress, error);
    return runner->model != NULL;
}

bool pt_runner_load(pt_runner *runner, const char *model, const pt_progress *progress,
                    pt_error *error) {
    pt_measuring_lock lock;
    if (!pt_measuring_lock_share(&lock, progress, error))
        return false;
    bool loaded = load(runner, model, progress, error);
    pt_measuring_lock_release(&lock);
    return loaded;
}

// A reply that a device fails is written on the CPU, unless some of it has gone out.
static bool answer(pt_runner *runner, pt_answering *answering, pt_error *error) {
    if (pt_answer(runner->model, answering, error))
        return true;
    if (error->cancelled || error->cause != PT_CAUSE_SYSTEM ||
        !pt_setup_can_fall_back(&runner->model->setup))
        return false;
    pt_error failure = *error;
    if (!pt_loaded_model_fall_back(runner->model, &runner->options, answering->progress, error)) {
        pt_runner_unload(runner);
        return false;
    }
    if (answering->tokens > 0)
        return PT_FAIL(error, "%s; the next reply will run on the CPU", failure.message);
    return pt_answer(runner->model, answering, error);
}

bool pt_runner_answer(pt_runner *runner, const pt_request *request, const pt_listener *listener,
                      const pt_progress *progress, pt_outcome *outcome, pt_error *error) {
    *outcome = (pt_outcome){0};
    pt_answering answering = {request, listener, progress, pt_now(), .outcome = outcome};
    pt_measuring_lock lock;
    if (!pt_measuring_lock_share(&lock, progress, error))
        return false;
    expect_nothing(runner);
    runner->unsaved = true;
    bool answered =
        load(runner, request->model, progress, error) && answer(runner, &answering, error);
    pt_measuring_lock_release(&lock);
    return answered;
}

bool pt_runner_expect(pt_runner *runner, const char *model, const pt_chat *chat, pt_error *error) {
    expect_nothing(runner);
    runner->expected = (expectation){.model = strdup(model), .has_chat = chat != NULL};
    if (chat)
        runner->expected.chat = (pt_chat){.messages = json_deep_copy(chat->messages),
                                          .tools = json_deep_copy(chat->tools),
                                          .thinking = chat->thinking,
                                          .variables = json_deep_copy(chat->variables)};
    return runner->expected.model || PT_FAIL(error, "out of memory for a model's name");
}

static bool prepare(pt_runner *runner, const pt_progress *progress, pt_error *error) {
    const expectation *expected = &runner->expected;
    if (!load(runner, expected->model, progress, error))
        return false;
    if (!expected->has_chat) {
        pt_saved_states_resume(&runner->model->states);
        return true;
    }
    runner->unsaved = true;
    return pt_loaded_model_read_ahead(runner->model, &expected->chat, progress, error);
}

static void catch_up(pt_runner *runner, const pt_progress *progress) {
    pt_error error = {0};
    // Any other failure is left for the request that meets it to report.
    if (runner->expected.model && !prepare(runner, progress, &error) && error.cancelled)
        return;
    expect_nothing(runner);
    if (runner->model)
        pt_saved_states_keep(&runner->model->states, false, progress);
    runner->unsaved = !pt_progress_report(progress, "saving the state", 1, &error);
}

void pt_runner_rest(pt_runner *runner, const pt_progress *progress) {
    pt_measuring_lock lock;
    if ((runner->expected.model || runner->unsaved) &&
        pt_measuring_lock_share(&lock, progress, &(pt_error){0})) {
        catch_up(runner, progress);
        pt_measuring_lock_release(&lock);
    }
    if (runner->model && !runner->unsaved)
        pt_engine_relieve(runner->model->engine, pt_memory_read(NULL));
}
