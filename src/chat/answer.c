#include "chat/answer.h"

#include <stdlib.h>

#include "base/clock.h"

typedef struct written_token {
    pt_token token;
    size_t size;
} written_token;

typedef struct replying {
    pt_answering *answering;
    pt_engine *engine;
    const pt_prompt *prompt; // NULL for a text to continue.
    pt_reply *reply;
    bool reply_ended;
    pt_buffer written;        // Of written_token.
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
    written_token kept = {written->chosen.token, written->chosen.piece.size};
    pt_buffer_add(&job->written, (pt_span){(const char *)&kept, sizeof kept});
    job->reply_ended = !pt_reply_add(job->reply, written->chosen.piece, written->is_control);
    double done = (double)answering->tokens / (double)answering->request->decoding.max_tokens;
    return !job->reply_ended &&
           pt_progress_report(answering->progress, "writing", done, &(pt_error){0});
}

// The prompt, the reply up to its strict call, and the markup that opens a call.
static bool lead_to_call(const replying *job, pt_tokens prompt, pt_tokens *text, pt_error *error) {
    pt_tokens opening = {0};
    pt_span markup = pt_buffer_span(&job->prompt->call_opening);
    if (!pt_buffer_check(&job->written, error) ||
        !pt_engine_tokenize(job->engine, markup, (pt_encode_options){.parse_special = true},
                            &opening, error))
        return false;
    const written_token *written = (const written_token *)job->written.data;
    size_t kept = job->written.size / sizeof *written;
    for (size_t bytes = 0; kept > 0 && bytes < pt_reply_strict_call(job->reply);)
        bytes += written[--kept].size;

    *text =
        (pt_tokens){pt_allocate(prompt.count + kept + opening.count, sizeof(pt_token), error), 0};
    for (size_t i = 0; text->items && i < prompt.count + kept; i++)
        text->items[text->count++] =
            i < prompt.count ? prompt.items[i] : written[i - prompt.count].token;
    for (size_t i = 0; text->items && i < opening.count; i++)
        text->items[text->count++] = opening.items[i];
    free(opening.items);
    return text->items != NULL;
}

// No grammar can say "any text, or a control token and then a call", so a second generation takes
// over where the model has begun one.
static bool write_strict_call(replying *job, pt_generation generation, pt_error *error) {
    pt_generation_report *report = &job->answering->outcome->report;
    if (!lead_to_call(job, generation.prompt, &generation.prompt, error))
        return false;
    generation.grammar = job->prompt->call_grammar.data;
    generation.decoding.max_tokens -= report->generated_tokens;
    job->reply_ended = false;
    pt_generation_report call = {.finish = PT_FINISH_CONTEXT_FULL};
    bool ok = true;
    if (generation.prompt.count <= pt_engine_describe(job->engine)->context) {
        pt_reply_restart_call(job->reply);
        ok = pt_engine_generate(job->engine, &generation, NULL, &call, error);
    }
    report->finish = call.finish;
    report->generated_tokens += call.generated_tokens;
    report->decoded_tokens += call.decoded_tokens + (call.generated_tokens > 0);
    report->drafted_tokens += call.drafted_tokens;
    report->accepted_tokens += call.accepted_tokens;
    report->decode_seconds += call.prefill_seconds + call.decode_seconds;
    free(generation.prompt.items);
    return ok;
}

static bool generate(pt_loaded_model *model, replying *job, const pt_generation *generation,
                     pt_error *error) {
    pt_answering *answering = job->answering;
    pt_outcome *outcome = answering->outcome;
    if (!answering->started && answering->listener->on_start)
        answering->listener->on_start(answering->listener->context, outcome);
    answering->started = true;

    pt_saved_states_turn_to(&model->states, generation->prompt,
                            job->prompt && job->prompt->reply.tools, answering->progress);
    if (!pt_engine_generate(model->engine, generation, answering->progress, &outcome->report,
                            error))
        return false;
    if (job->prompt && pt_reply_strict_call(job->reply) &&
        !write_strict_call(job, *generation, error))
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

static bool reply_to(pt_loaded_model *model, pt_answering *answering, pt_tokens tokens,
                     const pt_prompt *prompt, pt_error *error) {
    replying job = {.answering = answering, .engine = model->engine, .prompt = prompt};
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
    pt_buffer_free(&job.written);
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
