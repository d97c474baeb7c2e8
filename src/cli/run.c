#include <inttypes.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "chat/builtin/conversation.h"
#include "chat/builtin/reply_settings.h"
#include "cli/commands.h"
#include "cli/engine.h"
#include "cli/reply_options.h"
#include "cli/reply_output.h"
#include "cli/text.h"
#include "text/text_file.h"

typedef struct request {
    const char *model;
    cli_text_source source;
    bool raw;
    json_t *schema;
    cli_reply_options reply;
    pt_overrides overrides;
} request;

static bool parse_schema(const cli_option *option, const char *text, pt_error *error) {
    json_t **schema = option->target;
    json_error_t problem;
    json_decref(*schema);
    *schema = json_loads(text, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &problem);
    return *schema || PT_FAIL(error, "expected JSON: %s", problem.text);
}

static request parse(const cli_call *call) {
    request wanted = {.reply.settings = json_object()};
    const cli_option options[] = {
        CLI_MODEL_OPTION(&wanted.model),
        CLI_TEXT_OPTIONS(&wanted.source),
        CLI_FLAG("--raw", &wanted.raw, "continue the text as it is, with no chat template"),
        CLI_OPTION("-j, --json-schema", "SCHEMA", parse_schema, &wanted.schema,
                   "answer in JSON that is valid under this JSON Schema"),
        CLI_REPLY_OPTIONS(&wanted.reply),
        CLI_FITTED_CONTEXT_OPTION(&wanted.overrides),
        CLI_ENGINE_OPTIONS(&wanted.overrides),
    };
    cli_parse(call, options, PT_COUNT(options));
    cli_require_text(call, &wanted.source);
    if (wanted.raw && (wanted.reply.system || wanted.schema ||
                       pt_reply_thinking(wanted.reply.settings) != PT_THINKING_DEFAULT))
        cli_misuse(call, "-sys, -j and --reasoning need the chat template, which --raw leaves out");
    return wanted;
}

static double rate(size_t tokens, double seconds) {
    return seconds > 0 ? (double)tokens / seconds : 0;
}

static void print_summary(const pt_setup *setup, const pt_request *asked,
                          const pt_outcome *outcome) {
    const pt_generation_report *done = &outcome->report;
    if (done->finish == PT_FINISH_CONTEXT_FULL)
        cli_note("the context is full; -c makes it larger");
    cli_note_settings(setup);
    size_t read = outcome->prompt_tokens - done->reused_tokens;
    cli_note("read %zu tokens at %.1f/s, wrote %zu at %.1f/s, seed %" PRIu64, read,
             rate(read, done->prefill_seconds), done->generated_tokens,
             rate(done->decoded_tokens, done->decode_seconds), asked->decoding.sampling.seed);
}

static bool answer(const pt_request *asked, const pt_overrides *overrides, pt_error *error) {
    pt_runner *runner =
        pt_runner_create(&(pt_runner_options){.overrides = *overrides, .notes = &cli_notes}, error);
    if (!runner)
        return false;
    cli_reply_output output = {0};
    pt_outcome outcome;
    bool answered = pt_runner_answer(runner, asked,
                                     &(pt_listener){.on_part = cli_show_part, .context = &output},
                                     &(pt_progress){cli_reply_progress, &output}, &outcome, error);
    // Even an empty answer is a line.
    if (answered || cli_interrupted())
        cli_show_part(&output, &(pt_part){.kind = PT_PART_ANSWER, .text = pt_span_of("")});
    cli_end_line(&output);
    if (answered) {
        print_summary(pt_runner_setup(runner), asked, &outcome);
        json_decref(outcome.message);
    }
    pt_runner_free(runner);
    return answered;
}

static bool add_message(json_t *messages, const char *role, pt_span text, pt_error *error) {
    json_t *message = pt_message_create(role, text, error);
    return message &&
           (json_array_append_new(messages, message) == 0 || PT_FAIL(error, "out of memory"));
}

static bool run_text(const request *wanted, pt_span text, pt_error *error) {
    pt_request asked = {.model = wanted->model,
                        .decoding = pt_reply_decoding(wanted->reply.settings)};
    asked.decoding.no_speculation = wanted->reply.no_speculation;
    if (wanted->raw) {
        asked.text = text;
        return answer(&asked, &wanted->overrides, error);
    }
    if (text.size == 0)
        return PT_FAIL(error, "the message is empty");
    asked.chat = (pt_chat){.messages = json_array(),
                           .schema = wanted->schema,
                           .thinking = pt_reply_thinking(wanted->reply.settings)};
    const char *system = wanted->reply.system;
    bool answered =
        (!system || add_message(asked.chat.messages, "system", pt_span_of(system), error)) &&
        add_message(asked.chat.messages, "user", text, error) &&
        answer(&asked, &wanted->overrides, error);
    json_decref(asked.chat.messages);
    return answered;
}

static bool run_file(const request *wanted, pt_error *error) {
    size_t size;
    char *text = pt_read_text_file(wanted->source.file, &size, error);
    bool ok = text && run_text(wanted, (pt_span){text, size}, error);
    free(text);
    return ok;
}

bool cli_run(const cli_call *call, pt_error *error) {
    request wanted = parse(call);
    bool ok = wanted.source.text ? run_text(&wanted, pt_span_of(wanted.source.text), error)
                                 : run_file(&wanted, error);
    json_decref(wanted.schema);
    json_decref(wanted.reply.settings);
    return ok;
}
