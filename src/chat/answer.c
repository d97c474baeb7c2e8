#include "chat/answer.h"

#include <stdlib.h>

#include "base/clock.h"

typedef struct replying {
    pt_answering *answering;
    bool shows_tools;
    pt_reply *reply;
    bool reply_ended;
    double processor_seconds; // At the first token.
} replying;

static void pass_part(void *context, const pt_part *part) {
    const pt_listener *listener = ((const replying *)context)->answering->listener;
    if (listener->on_part)
        listener->on_part(listener->context, part);
}

static bool take_token(void *context, const pt_written *written) {
    replying *job = context;
    pt_answering *answering = job->answering;
    if (answering->tokens++ == 0) {
        answering->outcome->first_token_seconds = pt_now() - answering->asked;
        job->processor_seconds = pt_processor_seconds();
    }
    if (answering->listener->on_token)
        answering->listener->on_token(answering->listener->context, written);
    job->reply_ended = !pt_reply_add(job->reply, written->chosen.piece, written->is_control);
    double done = (double)answering->tokens / (double)answering->request->decoding.max_tokens;
    return !job->reply_ended &&
           pt_progress_report(answering->progress, "writing", done, &(pt_error){0});
}

static bool generate(pt_loaded_model *model, replying *job, const pt_generation *generation,
                     pt_error *error) {
    pt_answering *answering = job->answering;
    pt_outcome *outcome = answering->outcome;
    if (!answering->started && answering->listener->on_start)
        answering->listener->on_start(answering->listener->context, outcome);
    answering->started = true;

    pt_saved_states_turn_to(&model->states, generation->prompt, job->shows_tools,
                            answering->progress);
    if (!pt_engine_generate(model->engine, generation, answering->progress, &outcome->report,
                            error))
        return false;
    if (job->reply_ended)
        outcome->report.finish = PT_FINISH_END_OF_TEXT;
    if (answering->tokens == 0)
        outcome->first_token_seconds = pt_now() - answering->asked;
    else
        outcome->busy_cores = (pt_processor_seconds() - job->processor_seconds) /
                              (pt_now() - answering->asked - outcome->first_token_seconds);
    outcome->message = pt_reply_finish(job->reply, error);
    return outcome->message != NULL;
}

// `prompt` is NULL for a text to continue.
static bool reply_to(pt_loaded_model *model, pt_answering *answering, pt_tokens tokens,
                     const pt_prompt *prompt, pt_error *error) {
    replying job = {.answering = answering, .shows_tools = prompt && prompt->reply.tools};
    pt_generation generation = {tokens, answering->request->decoding,
                                prompt && prompt->grammar.size ? prompt->grammar.data : NULL,
                                take_token, &job};
    answering->outcome->context = pt_engine_describe(model->engine)->context;
    answering->outcome->prompt_tokens = tokens.count;
    if (!pt_engine_accepts(model->engine, &generation, error))
        return false;
    job.reply = pt_reply_create(prompt, &answering->request->stops, pass_part, &job, error);
    bool replied = job.reply && generate(model, &job, &generation, error);
    pt_reply_free(job.reply);
    return replied;
}

static bool answer_chat(pt_loaded_model *model, pt_answering *answering, pt_error *error) {
    const pt_request *request = answering->request;
    pt_window window;
    bool viewed =
        pt_loaded_model_view(model, &window, &request->chat, request->may_drop_turns, error);
    answering->outcome->dropped_messages = window.dropped;
    bool answered = viewed && reply_to(model, answering, window.tokens, &window.prompt, error);
    pt_window_free(&window);
    return answered;
}

static bool continue_text(pt_loaded_model *model, pt_answering *answering, pt_error *error) {
    pt_encode_options options = {.add_special = true, .parse_special = true};
    pt_tokens tokens = {0};
    bool continued =
        pt_engine_tokenize(model->engine, answering->request->text, options, &tokens, error) &&
        reply_to(model, answering, tokens, NULL, error);
    free(tokens.items);
    return continued;
}

bool pt_answer(pt_loaded_model *model, pt_answering *answering, pt_error *error) {
    const pt_request *request = answering->request;
    if (request->chat.messages)
        return answer_chat(model, answering, error);
    return request->tokens.items ? reply_to(model, answering, request->tokens, NULL, error)
                                 : continue_text(model, answering, error);
}
