#include "cli/reply_output.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/console.h"
#include "cli/text.h"
#include "store/conversation_export.h"
#include "store/conversations.h"

static void write_dim(pt_span text) {
    const char *no_color = getenv("NO_COLOR");
    bool styled = isatty(STDERR_FILENO) && !(no_color && *no_color);
    fputs(styled ? "\033[2m" : "", stderr);
    cli_write_text(stderr, text);
    fputs(styled ? "\033[0m" : "", stderr);
}

static void write_part(cli_reply_output *output, pt_span text) {
    if (output->kind == PT_PART_THINKING) {
        write_dim(text);
        return;
    }
    cli_write_text(stdout, text);
    output->failed |= fflush(stdout) != 0;
}

void cli_end_line(cli_reply_output *output) {
    cli_progress_clear();
    if (output->line_open)
        write_part(output, pt_span_of("\n"));
    output->line_open = false;
}

// A call is shown once it is whole.
void cli_show_part(void *context, const pt_part *part) {
    cli_reply_output *output = context;
    cli_progress_hide();
    if (part->kind != PT_PART_THINKING && part->kind != PT_PART_ANSWER)
        return;
    if (part->kind != output->kind)
        cli_end_line(output);
    output->kind = part->kind;
    output->line_open = true;
    write_part(output, part->text);
}

bool cli_reply_progress(void *context, const char *task, double fraction) {
    const cli_reply_output *output = context;
    return cli_progress.report(NULL, task, fraction) && !output->failed;
}

void cli_aside(const char *format, ...) {
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    pt_mask_controls(line);
    cli_progress_clear();
    write_dim(pt_span_of(line));
    fputc('\n', stderr);
}

static void show_tools(const json_t *message) {
    if (pt_has_role(message, "tool"))
        cli_aside("result: %s", pt_json_text_at(message, "content"));
    const json_t *calls = json_object_get(message, "tool_calls");
    for (size_t i = 0; i < json_array_size(calls); i++) {
        pt_buffer call = {0};
        pt_describe_call(json_array_get(calls, i), &call);
        cli_aside("tool: %s", pt_buffer_span(&call).data);
        pt_buffer_free(&call);
    }
}

static void show_speed(const json_t *reply) {
    pt_span finish = pt_json_span_at(reply, "finish");
    double context = pt_json_number_at(reply, "context");
    double dropped = pt_json_number_at(reply, "dropped_turns");
    if (dropped > 0)
        cli_aside("[a context of %.0f tokens left out the first %.0f turn%s]", context, dropped,
                  dropped == 1 ? "" : "s");
    if (pt_span_is(finish, "context_full"))
        cli_aside("[the reply filled the context of %.0f tokens; -c makes it larger]", context);
    char rate[32] = "";
    if (pt_json_member(reply, "tokens_per_second"))
        snprintf(rate, sizeof rate, " at %.1f/s", pt_json_number_at(reply, "tokens_per_second"));
    double tokens = pt_json_number_at(reply, "tokens");
    cli_aside("[%s%.0f token%s%s, first in %.2f s]",
              pt_span_is(finish, "stopped")      ? "stopped after "
              : pt_span_is(finish, "max_tokens") ? "cut off by -n after "
                                                 : "",
              tokens, tokens == 1 ? "" : "s", rate,
              pt_json_number_at(reply, "first_token_seconds"));
}

void cli_show_details(const json_t *message) {
    show_tools(message);
    const json_t *reply = json_object_get(message, "reply");
    if (reply && !json_object_get(message, "tool_calls"))
        show_speed(reply);
}

void cli_show_transcript(const json_t *conversation) {
    const json_t *messages = json_object_get(conversation, "messages");
    for (size_t i = 0; i < json_array_size(messages); i++) {
        const json_t *message = json_array_get(messages, i);
        pt_part text = {.kind = PT_PART_ANSWER, .text = pt_json_span_at(message, "content")};
        cli_reply_output output = {0};
        fputs(pt_has_role(message, "user") ? "\n> " : "", stdout);
        if (text.text.size && !pt_has_role(message, "tool"))
            cli_show_part(&output, &text);
        cli_end_line(&output);
        show_tools(message);
        if (json_object_get(message, "error"))
            cli_aside("[not answered: %s]", pt_json_text_at(message, "error"));
    }
}

void cli_show_listing(const json_t *listing) {
    for (size_t i = 0; i < json_array_size(listing); i++) {
        const json_t *chat = json_array_get(listing, i);
        cli_line("%4" PRId64 "  %.10s  %s", pt_id_of(chat), pt_json_text_at(chat, "updated"),
                 pt_json_text_at(chat, "title"));
        if (json_object_get(chat, "excerpt"))
            cli_line("%6s%s", "", pt_json_text_at(chat, "excerpt"));
    }
}
