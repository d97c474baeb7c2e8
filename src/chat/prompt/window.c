#include "chat/prompt/window.h"

#include <stdlib.h>

#include "base/numbers.h"

enum {
    MOST_REPLY_ROOM = 2048,
    MARKUP_BYTES = 16,       // What a template adds to a message, roughly.
    MOST_BYTES_A_TOKEN = 32, // No text averages more.
};

// A turn starts at a user's message.
typedef struct turn {
    size_t message;
    size_t offset; // The bytes before it.
} turn;

typedef struct cutting {
    pt_window *window;
    pt_engine *engine;
    const pt_chat_format *format;
    const pt_chat *chat;
    size_t system_messages;
    turn *turns;
    size_t turn_count;
    size_t bytes;
} cutting;

void pt_window_free(pt_window *window) {
    pt_prompt_free(&window->prompt);
    json_decref(window->chat.messages);
    free(window->tokens.items);
    *window = (pt_window){0};
}

static bool has_role(const json_t *message, const char *role) {
    return pt_span_is(pt_json_span_at(message, "role"), role);
}

static bool find_turns(cutting *job, pt_error *error) {
    const json_t *messages = job->chat->messages;
    job->turns = pt_allocate(json_array_size(messages) + 1, sizeof *job->turns, error);
    if (!job->turns)
        return false;
    while (has_role(json_array_get(messages, job->system_messages), "system"))
        job->system_messages++;
    job->turns[job->turn_count++] = (turn){job->system_messages, 0};
    for (size_t i = job->system_messages; i < json_array_size(messages); i++) {
        const json_t *message = json_array_get(messages, i);
        if (i > job->system_messages && has_role(message, "user"))
            job->turns[job->turn_count++] = (turn){i, job->bytes};
        job->bytes += pt_json_span_at(message, "content").size + MARKUP_BYTES;
    }
    return true;
}

static bool start_at(const cutting *job, size_t first_turn, pt_error *error) {
    pt_window *window = job->window;
    pt_window_free(window);
    size_t first = job->turns[first_turn].message;
    window->chat = *job->chat;
    window->chat.messages = json_array();
    window->dropped = first - job->system_messages;
    for (size_t i = 0; i < json_array_size(job->chat->messages); i++)
        if ((i < job->system_messages || i >= first) &&
            json_array_append(window->chat.messages, json_array_get(job->chat->messages, i)) != 0)
            return PT_FAIL(error, "out of memory for a conversation");
    return pt_prompt_build(&window->prompt, job->format, &window->chat, error) &&
           pt_engine_tokenize(job->engine, pt_buffer_span(&window->prompt.text.text),
                              pt_prompt_encoding(&window->prompt), &window->tokens, error);
}

// Whatever follows a cut must be read again, so a cut should stay put while the chat grows. Of the
// turns that keep at least half of what fits, this takes the one past the roundest offset in
// binary.
static size_t lasting_cut(const cutting *job, size_t first_that_fits) {
    const turn *turns = job->turns;
    size_t halfway = (turns[first_that_fits].offset + job->bytes) / 2;
    size_t best = first_that_fits;
    for (size_t i = best + 1; i < job->turn_count && turns[i].offset <= halfway; i++)
        if ((turns[i].offset ^ turns[i - 1].offset) > (turns[best].offset ^ turns[best - 1].offset))
            best = i;
    return best;
}

static bool drop_turns(const cutting *job, pt_error *error) {
    size_t context = pt_engine_describe(job->engine)->context;
    size_t room = context - pt_min(context / 4, MOST_REPLY_ROOM);
    size_t low = 0;
    size_t high = job->turn_count - 1;
    while (low < high && job->bytes - job->turns[low].offset > context * MOST_BYTES_A_TOKEN)
        low++;
    // The first turn that fits is from `low` to `high`, and most often the very first.
    for (size_t middle = low; low < high; middle = (low + high) / 2) {
        if (!start_at(job, middle, error))
            return false;
        bool fits = job->window->tokens.count <= room;
        if (fits && middle == 0)
            return true;
        if (fits)
            high = middle;
        else
            low = middle + 1;
    }
    return start_at(job, low ? lasting_cut(job, low) : 0, error);
}

bool pt_window_open(pt_window *window, pt_engine *engine, const pt_chat_format *format,
                    const pt_chat *chat, bool may_drop, pt_error *error) {
    *window = (pt_window){0};
    cutting job = {.window = window, .engine = engine, .format = format, .chat = chat};
    bool opened =
        find_turns(&job, error) && (may_drop ? drop_turns(&job, error) : start_at(&job, 0, error));
    free(job.turns);
    return opened;
}
