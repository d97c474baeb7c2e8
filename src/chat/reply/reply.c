// Text waits in `pending` until a step can tell what it is. A step that starves changes nothing,
// and is tried again later, so the result does not depend on where the pieces were cut.
#include "chat/reply/reply.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "chat/prompt/prompt.h"
#include "chat/reply/draft.h"
#include "chat/syntax/call_reader.h"
#include "text/utf8.h"

typedef enum stage {
    AT_START,
    IN_THINKING,
    BEFORE_ANSWER, // At the start or after thinking, where a bare call may come.
    IN_ANSWER,
    AT_MARKER,
    AT_STRICT_CALL, // Which is to be written again, under its grammar.
    IN_ARGUMENTS,
    AFTER_ARGUMENTS,
    AFTER_CALL,
    OVER,
} stage;

// Where a JSON object that is being passed on has got to.
typedef struct json_place {
    size_t depth;
    bool in_string;
    bool escaped;
} json_place;

struct pt_reply {
    pt_reply_shape shape;
    pt_draft draft;
    pt_utf8_stream characters;
    stage stage;
    pt_buffer pending;
    pt_buffer is_control; // A flag for each pending byte: the name of a control token is not text.
    size_t retry_size;
    bool is_final;
    pt_buffer gap; // White space that counts only if more text follows it.
    bool after_block;
    bool in_json_list; // Some models, such as SmolLM2, put a list of calls after the marker.
    json_place place;
};

static bool must_wait(const pt_reply *reply, const pt_scanner *scanner) {
    return scanner->starved && !reply->is_final;
}

static void release_gap(pt_reply *reply, pt_part_kind kind) {
    pt_draft_add(&reply->draft, kind, pt_buffer_span(&reply->gap));
    pt_buffer_cut(&reply->gap, 0);
}

// White space next to a marker belongs to the marker.
static void add_text(pt_reply *reply, pt_part_kind kind, pt_span text) {
    for (; reply->after_block && text.size && pt_is_space(*text.data); text.size--)
        text.data++;
    size_t kept = text.size;
    bool marker_may_follow =
        kind == PT_PART_THINKING || (kind == PT_PART_ANSWER && reply->shape.calls);
    while (marker_may_follow && kept && pt_is_space(text.data[kept - 1]))
        kept--;
    if (kept) {
        if (kind != PT_PART_ARGUMENTS)
            release_gap(reply, kind);
        pt_draft_add(&reply->draft, kind, (pt_span){text.data, kept});
        reply->after_block = false;
    }
    pt_buffer_add(&reply->gap, (pt_span){text.data + kept, text.size - kept});
}

static void add_pending(pt_reply *reply, pt_part_kind kind, size_t start, size_t end) {
    while (start < end) {
        const char *control = memchr(reply->is_control.data + start, true, end - start);
        size_t stop = control ? (size_t)(control - reply->is_control.data) : end;
        add_text(reply, kind, (pt_span){reply->pending.data + start, stop - start});
        start = stop + (control != NULL);
    }
}

// Passes text on up to `marker`, and says whether that is next.
static bool pass_until(pt_reply *reply, pt_scanner *scanner, pt_part_kind kind,
                       const char *marker) {
    size_t start = scanner->at;
    bool found = false;
    for (; scanner->at < scanner->text.size; scanner->at++) {
        pt_scanner ahead = *scanner;
        found = marker && pt_scan_exact(&ahead, marker);
        if (found || must_wait(reply, &ahead))
            break;
    }
    add_pending(reply, kind, start, scanner->at);
    return found;
}

// Each step returns whether it has reached another stage. It moves the scanner past what it used.

static bool enter(pt_reply *reply, stage next) {
    reply->stage = next;
    return true;
}

static bool read_start(pt_reply *reply, pt_scanner *scanner) {
    pt_scanner ahead = *scanner;
    bool thinks = pt_scan_take(&ahead, reply->shape.thinking->open);
    if (must_wait(reply, &ahead))
        return false;
    scanner->at = ahead.at;
    reply->after_block = thinks;
    return enter(reply, thinks ? IN_THINKING : BEFORE_ANSWER);
}

static bool read_thinking(pt_reply *reply, pt_scanner *scanner) {
    if (!pass_until(reply, scanner, PT_PART_THINKING, reply->shape.thinking->close))
        return false;
    pt_scan_exact(scanner, reply->shape.thinking->close);
    pt_buffer_cut(&reply->gap, 0);
    reply->after_block = true;
    return enter(reply, BEFORE_ANSWER);
}

static bool read_answer(pt_reply *reply, pt_scanner *scanner) {
    const pt_reply_shape *shape = &reply->shape;
    const char *marker = shape->calls && !shape->constrained ? shape->calls->open : NULL;
    return pass_until(reply, scanner, PT_PART_ANSWER, marker) && enter(reply, AT_MARKER);
}

// Takes up the call that `ahead` is at, if it is one.
static bool try_call(pt_reply *reply, pt_scanner *ahead, bool bare) {
    pt_read_call call = {0};
    bool found = pt_read_tool_call(ahead, &reply->shape, bare, &call) && !must_wait(reply, ahead);
    if (found) {
        pt_draft_add(&reply->draft, PT_PART_CALL, pt_json_span_at(call.function, "name"));
        pt_draft_add(&reply->draft, PT_PART_ARGUMENTS, pt_buffer_span(&call.arguments));
        if (!reply->draft.answer.size)
            pt_buffer_cut(&reply->gap, 0);
        reply->place = (json_place){0};
        reply->stage = call.arguments.size ? AFTER_CALL : IN_ARGUMENTS;
    }
    reply->draft.failed |= call.arguments.failed;
    pt_buffer_free(&call.arguments);
    return found;
}

static bool look_for_strict_call(pt_reply *reply, const pt_scanner *scanner) {
    pt_scanner ahead = *scanner;
    if (pt_scan_take(&ahead, reply->shape.calls->open))
        return enter(reply, AT_STRICT_CALL);
    pt_read_call call = {0};
    bool is_bare_call = pt_read_tool_call(&ahead, &reply->shape, true, &call);
    pt_buffer_free(&call.arguments);
    return !must_wait(reply, &ahead) && enter(reply, is_bare_call ? AT_STRICT_CALL : IN_ANSWER);
}

// A reply that ends here has no call, only the text that began one.
static bool read_strict_call(pt_reply *reply, pt_scanner *scanner) {
    if (!reply->is_final)
        return false;
    add_pending(reply, PT_PART_ANSWER, scanner->at, scanner->text.size);
    return enter(reply, OVER);
}

static bool read_first_call(pt_reply *reply, pt_scanner *scanner) {
    if (reply->shape.strict_calls)
        return look_for_strict_call(reply, scanner);
    const pt_call_syntax *syntax = reply->shape.calls;
    pt_scanner ahead = *scanner;
    bool bare = !pt_scan_take(&ahead, syntax->open);
    pt_scan_take(&ahead, syntax->list_open);
    reply->in_json_list = !bare && syntax->style == PT_CALL_OBJECT && pt_scan_take(&ahead, "[");
    if (!try_call(reply, &ahead, bare)) {
        if (must_wait(reply, &ahead))
            return false;
        ahead.at = bare ? scanner->at : ahead.at;
        add_pending(reply, PT_PART_ANSWER, scanner->at, ahead.at);
        reply->stage = IN_ANSWER;
    }
    scanner->at = ahead.at;
    return true;
}

static bool read_before_answer(pt_reply *reply, pt_scanner *scanner) {
    const pt_reply_shape *shape = &reply->shape;
    return shape->calls && (shape->calls->starts_bare || shape->constrained)
               ? read_first_call(reply, scanner)
               : enter(reply, IN_ANSWER);
}

static void move_past(json_place *place, char byte) {
    if (place->escaped)
        place->escaped = false;
    else if (byte == '"')
        place->in_string = !place->in_string;
    else if (place->in_string)
        place->escaped = byte == '\\';
    else if (byte == '{' || byte == '[')
        place->depth++;
    else if (byte == '}' || byte == ']')
        place->depth--;
}

// A tag outside a string ends an object that the model left open.
static bool read_arguments(pt_reply *reply, pt_scanner *scanner) {
    size_t start = scanner->at;
    bool ended = false;
    while (!ended && scanner->at < scanner->text.size) {
        char byte = scanner->text.data[scanner->at];
        ended = byte == '<' && !reply->place.in_string;
        if (!ended) {
            move_past(&reply->place, byte);
            scanner->at++;
            ended = reply->place.depth == 0;
        }
    }
    add_pending(reply, PT_PART_ARGUMENTS, start, scanner->at);
    reply->after_block = ended;
    return ended && enter(reply, AFTER_ARGUMENTS);
}

static bool read_after_arguments(pt_reply *reply, pt_scanner *scanner) {
    pt_scan_take(scanner, reply->shape.calls->call_close);
    return !must_wait(reply, scanner) && enter(reply, AFTER_CALL);
}

static bool read_after_call(pt_reply *reply, pt_scanner *scanner) {
    const pt_call_syntax *syntax = reply->shape.calls;
    reply->after_block = true;
    if (reply->shape.single_call)
        return enter(reply, OVER);
    pt_scanner ahead = *scanner;
    bool bare = !pt_scan_take(&ahead, reply->in_json_list ? "," : syntax->between);
    if (!try_call(reply, &ahead, bare)) {
        ahead.at = scanner->at;
        pt_scan_take(&ahead, reply->in_json_list ? "]" : syntax->list_close);
        pt_scan_take(&ahead, syntax->close);
        bool is_over = syntax->result_open && pt_scan_take(&ahead, syntax->result_open);
        if (must_wait(reply, &ahead))
            return false;
        reply->stage = is_over ? OVER : IN_ANSWER;
    }
    scanner->at = ahead.at;
    return true;
}

static void read_pending(pt_reply *reply) {
    static bool (*const steps[])(pt_reply *, pt_scanner *) = {
        [AT_START] = read_start,
        [IN_THINKING] = read_thinking,
        [BEFORE_ANSWER] = read_before_answer,
        [IN_ANSWER] = read_answer,
        [AT_MARKER] = read_first_call,
        [AT_STRICT_CALL] = read_strict_call,
        [IN_ARGUMENTS] = read_arguments,
        [AFTER_ARGUMENTS] = read_after_arguments,
        [AFTER_CALL] = read_after_call,
    };
    reply->draft.failed |= reply->pending.failed || reply->is_control.failed || reply->gap.failed;
    pt_scanner scanner = {.text = pt_buffer_span(&reply->pending)};
    for (bool moved = true; moved; scanner.starved = false) {
        if (reply->draft.stopped || reply->draft.failed)
            reply->stage = OVER;
        if (reply->stage == OVER)
            return;
        moved = steps[reply->stage](reply, &scanner);
    }
    pt_buffer_drop(&reply->pending, scanner.at);
    pt_buffer_drop(&reply->is_control, scanner.at);
    // Waiting for a long text to grow by a fraction keeps all the tries linear.
    reply->retry_size = reply->pending.size + (reply->pending.size / 32);
}

static void hold(pt_reply *reply, pt_span text, char is_control) {
    pt_buffer_add(&reply->pending, text);
    for (size_t i = 0; i < text.size; i++)
        pt_buffer_add(&reply->is_control, (pt_span){&is_control, 1});
}

static void hold_character(void *context, pt_span character) {
    hold(context, character, false);
}

static bool is_marker(const pt_reply_shape *shape, pt_span name) {
    const pt_think_syntax *thinking = shape->thinking ? shape->thinking : &(pt_think_syntax){0};
    const pt_call_syntax *calls = shape->calls ? shape->calls : &(pt_call_syntax){0};
    const char *markers[] = {thinking->open,    thinking->close, calls->open,       calls->close,
                             calls->name_close, calls->quote,    calls->result_open};
    for (size_t i = 0; i < PT_COUNT(markers); i++)
        if (markers[i] && pt_span_find(pt_span_of(markers[i]), name) == markers[i])
            return true;
    return false;
}

static bool is_stop(const pt_stops *stops, pt_span name) {
    for (size_t i = 0; stops && i < stops->count; i++)
        if (stops->items[i].size == name.size && pt_span_find(name, stops->items[i]))
            return true;
    return false;
}

static void read_to_end(pt_reply *reply) {
    pt_utf8_stream_finish(&reply->characters);
    reply->is_final = true;
    read_pending(reply);
    if (reply->stage == IN_ANSWER && !reply->after_block)
        release_gap(reply, PT_PART_ANSWER);
    reply->stage = OVER;
}

pt_reply *pt_reply_create(const pt_prompt *prompt, const pt_stops *stops, pt_part_sink *sink,
                          void *context, pt_error *error) {
    pt_reply *reply = pt_allocate(1, sizeof *reply, error);
    if (!reply)
        return NULL;
    reply->draft = (pt_draft){.stops = stops, .sink = sink, .context = context};
    reply->characters = (pt_utf8_stream){.on_character = hold_character, .context = reply};
    if (prompt)
        reply->shape = prompt->reply;
    reply->after_block = reply->shape.in_thinking;
    reply->stage = reply->shape.in_thinking ? IN_THINKING
                   : reply->shape.thinking  ? AT_START
                                            : BEFORE_ANSWER;
    return reply;
}

void pt_reply_free(pt_reply *reply) {
    if (!reply)
        return;
    pt_draft_free(&reply->draft);
    pt_buffer_free(&reply->pending);
    pt_buffer_free(&reply->is_control);
    pt_buffer_free(&reply->gap);
    free(reply);
}

bool pt_reply_add(pt_reply *reply, pt_span piece, bool is_control) {
    if (!is_control) {
        pt_utf8_stream_write(&reply->characters, piece);
    } else if (is_stop(reply->draft.stops, piece)) {
        read_to_end(reply);
    } else if (is_marker(&reply->shape, piece)) {
        pt_utf8_stream_finish(&reply->characters);
        hold(reply, piece, true);
    }
    if (reply->pending.size > reply->retry_size)
        read_pending(reply);
    return reply->stage != OVER && reply->stage != AT_STRICT_CALL && !reply->draft.stopped;
}

size_t pt_reply_strict_call(const pt_reply *reply) {
    return reply->stage == AT_STRICT_CALL ? reply->pending.size : 0;
}

void pt_reply_restart_call(pt_reply *reply) {
    pt_buffer_cut(&reply->pending, 0);
    pt_buffer_cut(&reply->is_control, 0);
    reply->characters.held_size = reply->retry_size = 0;
    reply->shape.strict_calls = false;
    reply->shape.constrained = true;
    reply->stage = BEFORE_ANSWER;
}

json_t *pt_reply_finish(pt_reply *reply, pt_error *error) {
    read_to_end(reply);
    return pt_draft_finish(&reply->draft, error);
}
