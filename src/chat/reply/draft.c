#include "chat/reply/draft.h"

#include <inttypes.h>

#include "text/utf8.h"

static json_t *last_call(const pt_draft *draft) {
    return json_array_get(draft->calls, json_array_size(draft->calls) - 1);
}

static void send_part(const pt_draft *draft, pt_part_kind kind, pt_span text) {
    pt_part part = {.kind = kind, .text = text};
    if (kind == PT_PART_CALL || kind == PT_PART_ARGUMENTS) {
        part.call = json_array_size(draft->calls) - 1;
        part.call_id = pt_json_text_at(last_call(draft), "id");
    }
    if (draft->sink && text.size && !draft->failed)
        draft->sink(draft->context, &part);
}

static pt_span answer_between(const pt_draft *draft, size_t start, size_t end) {
    return (pt_span){pt_buffer_span(&draft->answer).data + start, end - start};
}

static void send_answer(pt_draft *draft, size_t end) {
    send_part(draft, PT_PART_ANSWER, answer_between(draft, draft->answer_sent, end));
    draft->answer_sent = end;
}

static bool starts_stop(const pt_stops *stops, pt_span text, bool whole) {
    for (size_t i = 0; stops && i < stops->count; i++) {
        pt_span stop = stops->items[i];
        if ((whole ? stop.size == text.size : stop.size > text.size) &&
            memcmp(stop.data, text.data, text.size) == 0)
            return true;
    }
    return false;
}

// The first character from `start` on at which the rest of the answer is a stop string, or the
// start of one. With none, the answer's size.
static size_t find_stop(const pt_draft *draft, size_t start, bool whole) {
    pt_span answer = pt_buffer_span(&draft->answer);
    while (start < answer.size &&
           !starts_stop(draft->stops, answer_between(draft, start, answer.size), whole))
        start += pt_utf8_at(answer, start).size;
    return start;
}

// A character at a time, so that the stop string that ends first wins wherever the text was cut.
static void add_answer(pt_draft *draft, pt_span text) {
    size_t held = draft->answer_sent;
    for (size_t at = 0, size; at < text.size && !draft->stopped; at += size) {
        size = pt_utf8_at(text, at).size;
        pt_buffer_add(&draft->answer, (pt_span){text.data + at, size});
        size_t stop = find_stop(draft, held, true);
        draft->stopped = stop < draft->answer.size;
        pt_buffer_cut(&draft->answer, stop);
        held = find_stop(draft, held, false);
    }
    send_answer(draft, held);
}

static void end_call(pt_draft *draft) {
    json_t *function = json_object_get(last_call(draft), "function");
    if (!function)
        return;
    pt_span text = pt_buffer_span(&draft->arguments);
    json_t *arguments = json_loadb(text.data, text.size, JSON_ALLOW_NUL, NULL);
    if (!arguments)
        arguments = json_stringn(text.data, text.size);
    draft->failed |= json_object_set_new(function, "arguments", arguments) != 0;
    pt_buffer_cut(&draft->arguments, 0);
}

static void start_call(pt_draft *draft, pt_span name) {
    send_answer(draft, draft->answer.size);
    end_call(draft);
    if (!draft->calls) {
        draft->calls = json_array();
        draft->random.state = (uint64_t)(pt_now() * 1e9);
    }
    json_t *id = json_sprintf("call_%016" PRIx64, pt_random_next(&draft->random));
    json_t *call = json_pack("{so ss s{ss%}}", "id", id, "type", "function", "function", "name",
                             name.data, name.size);
    draft->failed |= json_array_append_new(draft->calls, call) != 0;
}

void pt_draft_add(pt_draft *draft, pt_part_kind kind, pt_span text) {
    if (kind == PT_PART_ANSWER) {
        add_answer(draft, text);
        return;
    }
    if (kind == PT_PART_CALL)
        start_call(draft, text);
    else
        pt_buffer_add(kind == PT_PART_THINKING ? &draft->thinking : &draft->arguments, text);
    send_part(draft, kind, text);
}

static json_t *string_of(const pt_buffer *text) {
    return json_stringn(pt_buffer_span(text).data, text->size);
}

json_t *pt_draft_finish(pt_draft *draft, pt_error *error) {
    send_answer(draft, draft->answer.size);
    end_call(draft);
    json_t *message =
        json_pack("{ss so so* sO*}", "role", "assistant", "content", string_of(&draft->answer),
                  "reasoning_content", draft->thinking.size ? string_of(&draft->thinking) : NULL,
                  "tool_calls", draft->calls);
    if (message && !draft->failed && !draft->thinking.failed && !draft->answer.failed &&
        !draft->arguments.failed)
        return message;
    json_decref(message);
    pt_error_set(error, "out of memory for the reply");
    return NULL;
}

void pt_draft_free(pt_draft *draft) {
    pt_buffer_free(&draft->thinking);
    pt_buffer_free(&draft->answer);
    pt_buffer_free(&draft->arguments);
    json_decref(draft->calls);
}
