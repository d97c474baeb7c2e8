#include "chat/prompt/history.h"

// UTF-8 never has this byte, so no request does. It comes before each byte of a marker's tags.
static const char marker_prefix = '\xff';

typedef struct history {
    const pt_rewriting *how;
    json_t *messages;
    pt_buffer text;      // The content in hand.
    pt_template *tojson; // Models were trained on JSON as templates write it.
    bool failed;
} history;

void pt_reveal_markers(pt_marked_text *output) {
    size_t size = 0;
    for (size_t at = 0; at < output->text.size; at++, size++) {
        bool is_marker = output->text.data[at] == marker_prefix && output->plain.data[at] &&
                         at + 1 < output->text.size;
        at += is_marker;
        output->text.data[size] = output->text.data[at];
        output->plain.data[size] = (char)(output->plain.data[at] && !is_marker);
    }
    pt_buffer_cut(&output->text, size);
    pt_buffer_cut(&output->plain, size);
}

// Only what is in angle or square brackets can be a special token.
static void add_marker(history *job, const char *marker) {
    for (bool in_tag = false; marker && *marker; marker++) {
        in_tag |= *marker == '<' || *marker == '[';
        if (in_tag)
            pt_buffer_add(&job->text, (pt_span){&marker_prefix, 1});
        pt_buffer_add(&job->text, (pt_span){marker, 1});
        in_tag &= *marker != '>' && *marker != ']';
    }
}

static void add_json(history *job, json_t *value) {
    pt_error error;
    if (!job->tojson)
        job->tojson = pt_template_compile(pt_span_of("{{ value | tojson }}"), &error);
    json_t *variables = json_pack("{sO}", "value", value);
    pt_marked_text json = {0};
    job->failed |=
        !job->tojson || !variables ||
        !pt_template_render(job->tojson, &(pt_template_input){.plain = variables}, &json, &error);
    pt_buffer_add(&job->text, pt_buffer_span(&json.text));
    pt_marked_text_free(&json);
    json_decref(variables);
}

static void add_content(history *job, const json_t *message) {
    pt_buffer_add(&job->text, pt_json_span_at(message, "content"));
}

static void separate(history *job, const char *separator) {
    if (job->text.size)
        pt_buffer_add_text(&job->text, separator);
}

// Takes over `value`.
static void set(history *job, json_t *object, const char *key, json_t *value) {
    job->failed |= json_object_set_new(object, key, value) != 0;
}

// Moves the text in hand into a message.
static void set_text(history *job, json_t *message, const char *key) {
    set(job, message, key, json_stringn_nocheck(pt_buffer_span(&job->text).data, job->text.size));
    pt_buffer_cut(&job->text, 0);
}

static void set_content(history *job, json_t *message) {
    set_text(job, message, "content");
}

static void insert_turn(history *job, size_t index, const char *role) {
    json_t *message = json_pack("{ss ss}", "role", role, "content", "");
    job->failed |= json_array_insert_new(job->messages, index, message) != 0;
}

static void keep(history *job, json_t *list, json_t *message) {
    job->failed |= json_array_append(list, message) != 0;
}

static void replace_messages(history *job, json_t *messages) {
    json_decref(job->messages);
    job->messages = messages;
}

static json_t *message_at(const history *job, size_t index) {
    return json_array_get(job->messages, index);
}

static bool has_role(const history *job, size_t index, const char *role) {
    return pt_span_is(pt_json_span_at(message_at(job, index), "role"), role);
}

static json_t *calls_at(const history *job, size_t index) {
    json_t *calls = json_object_get(message_at(job, index), "tool_calls");
    return json_array_size(calls) ? calls : NULL;
}

// Each message for which `joins_next` holds gives its content to the one after it.
static void join(history *job, bool (*joins_next)(const history *job, size_t index),
                 const char *separator) {
    json_t *joined = json_array();
    for (size_t i = 0; i < json_array_size(job->messages); i++) {
        bool joins = joins_next(job, i);
        if (joins || job->text.size) {
            separate(job, separator);
            add_content(job, message_at(job, i));
        }
        if (!joins && job->text.size)
            set_content(job, message_at(job, i));
        if (!joins)
            keep(job, joined, message_at(job, i));
    }
    replace_messages(job, joined);
}

static void give_to_user(history *job, size_t first, const char *role) {
    for (size_t i = first; i < json_array_size(job->messages); i++)
        if (has_role(job, i, role))
            set(job, message_at(job, i), "role", json_string("user"));
}

// A reply that was cut short leaves a text in their place.
static void make_arguments_objects(history *job, json_t *calls) {
    for (size_t i = 0; i < json_array_size(calls); i++) {
        json_t *function = json_object_get(json_array_get(calls, i), "function");
        if (!json_is_object(json_object_get(function, "arguments")))
            set(job, function, "arguments", json_object());
    }
}

static void add_pairs(history *job, json_t *arguments) {
    const pt_call_syntax *syntax = job->how->calls;
    const char *comma = NULL;
    const char *key;
    json_t *value;
    json_object_foreach(arguments, key, value) {
        add_marker(job, comma);
        comma = syntax->comma;
        add_marker(job, syntax->key_open);
        pt_buffer_add_text(&job->text, key);
        add_marker(job, syntax->key_close);
        if (json_is_string(value) && (syntax->style == PT_CALL_TEXTS || syntax->quote)) {
            add_marker(job, syntax->quote);
            pt_buffer_add(&job->text, pt_json_span(value));
            add_marker(job, syntax->quote);
        } else if (syntax->is_python && (json_is_boolean(value) || json_is_null(value))) {
            add_marker(job, json_is_null(value) ? "None" : json_is_true(value) ? "True" : "False");
        } else {
            add_json(job, value);
        }
        add_marker(job, syntax->value_close);
    }
}

static void write_calls(history *job, json_t *message, const json_t *calls) {
    const pt_call_syntax *syntax = job->how->calls;
    add_content(job, message);
    separate(job, syntax->is_python ? "" : "\n");
    add_marker(job, syntax->open);
    for (size_t i = 0; i < json_array_size(calls); i++) {
        json_t *function = json_object_get(json_array_get(calls, i), "function");
        add_marker(job, i ? syntax->between : syntax->list_open);
        add_marker(job, syntax->name_open);
        pt_buffer_add(&job->text, pt_json_span_at(function, "name"));
        add_marker(job, syntax->name_close);
        (pt_syntax_has_keys(syntax) ? add_pairs : add_json)(job,
                                                            json_object_get(function, "arguments"));
        add_marker(job, syntax->call_close);
    }
    add_marker(job, syntax->list_close);
    add_marker(job, syntax->close);
    set_content(job, message);
    json_object_del(message, "tool_calls");
}

// Each call gets a turn, and then its result. Results may come in any order, or not at all.
static void split_calls(history *job) {
    json_t *split = json_array();
    for (size_t i = 0; i < json_array_size(job->messages);) {
        json_t *calls = calls_at(job, i);
        json_t *message = message_at(job, i++);
        if (json_array_size(calls) < 2) {
            keep(job, split, message);
            continue;
        }
        json_t *results = json_object();
        for (; has_role(job, i, "tool"); i++) {
            const char *id = pt_json_span_at(message_at(job, i), "tool_call_id").data;
            if (!json_object_get(results, id))
                set(job, results, id, json_array());
            keep(job, json_object_get(results, id), message_at(job, i));
        }
        for (size_t k = 0; k < json_array_size(calls); k++) {
            json_t *turn =
                k ? json_pack("{ss ss}", "role", "assistant", "content", "") : json_copy(message);
            set(job, turn, "tool_calls", json_pack("[O]", json_array_get(calls, k)));
            job->failed |= json_array_append_new(split, turn) != 0;
            const char *id = pt_json_span_at(json_array_get(calls, k), "id").data;
            json_array_extend(split, json_object_get(results, id));
            json_object_del(results, id);
        }
        const char *id;
        json_t *unclaimed;
        json_object_foreach(results, id, unclaimed) json_array_extend(split, unclaimed);
        json_decref(results);
    }
    replace_messages(job, split);
}

static bool is_result_before_result(const history *job, size_t index) {
    return has_role(job, index, "tool") && has_role(job, index + 1, "tool");
}

static void write_results(history *job) {
    for (size_t i = 0; i < json_array_size(job->messages); i++) {
        if (!has_role(job, i, "tool"))
            continue;
        add_marker(job, PT_RESULT_OPEN "\n");
        add_content(job, message_at(job, i));
        add_marker(job, "\n" PT_RESULT_CLOSE);
        set_content(job, message_at(job, i));
    }
    join(job, is_result_before_result, "\n");
    give_to_user(job, 0, "tool");
}

// It does not name the tags of a result: small models then make one up, and call nothing.
static void offer_tools(history *job) {
    if (!has_role(job, 0, "system"))
        insert_turn(job, 0, "system");
    add_content(job, message_at(job, 0));
    separate(job, "\n\n");
    add_marker(job, "You are a helpful assistant that can call these functions:\n<tools>\n");
    for (size_t i = 0; i < json_array_size(job->how->tools); i++) {
        add_json(job, json_array_get(job->how->tools, i));
        add_marker(job, "\n");
    }
    add_marker(job,
               "</tools>\n\nIf a function helps with the request, call it, and then answer from "
               "its result. Write each call in this format:\n"
               "<tool_call>\n{\"name\": \"the_function\", \"arguments\": {\"key\": \"value\"}}\n"
               "</tool_call>");
    set_content(job, message_at(job, 0));
}

// Phi-4-mini's way, which has the functions without their wrappers.
static void attach_tools(history *job) {
    if (!has_role(job, 0, "system"))
        insert_turn(job, 0, "system");
    json_t *functions = json_array();
    for (size_t i = 0; i < json_array_size(job->how->system_tools); i++)
        keep(job, functions,
             json_object_get(json_array_get(job->how->system_tools, i), "function"));
    add_json(job, functions);
    json_decref(functions);
    set_text(job, message_at(job, 0), "tools");
}

static bool is_system_before_system(const history *job, size_t index) {
    return has_role(job, index, "system") && has_role(job, index + 1, "system");
}

static bool is_unwanted_system_before_user(const history *job, size_t index) {
    return (index > 0 || job->how->no_system) && has_role(job, index, "system") &&
           has_role(job, index + 1, "user");
}

static void fold_system(history *job) {
    join(job, is_system_before_system, "\n\n");
    join(job, is_unwanted_system_before_user, "\n\n");
    give_to_user(job, job->how->no_system ? 0 : 1, "system");
}

static bool is_empty_reply(const history *job, size_t index) {
    pt_span content = pt_span_trim(pt_json_span_at(message_at(job, index), "content"));
    return has_role(job, index, "assistant") && !calls_at(job, index) && !content.size;
}

static bool is_same_side_next(const history *job, size_t index) {
    const char *role = pt_json_span_at(message_at(job, index), "role").data;
    return !has_role(job, index, "tool") && !calls_at(job, index) && has_role(job, index + 1, role);
}

static void alternate(history *job) {
    json_t *kept = json_array();
    for (size_t i = 0; i < json_array_size(job->messages); i++)
        if (!is_empty_reply(job, i))
            keep(job, kept, message_at(job, i));
    replace_messages(job, kept);
    join(job, is_same_side_next, "\n\n");
    size_t first = has_role(job, 0, "system");
    if (!has_role(job, first, "user"))
        insert_turn(job, first, "user");
}

json_t *pt_rewrite_history(const json_t *messages, const pt_rewriting *how, pt_error *error) {
    history job = {.how = how, .messages = messages ? json_deep_copy(messages) : json_array()};
    if (how->one_call_a_turn)
        split_calls(&job);
    for (size_t i = 0; i < json_array_size(job.messages); i++) {
        make_arguments_objects(&job, calls_at(&job, i));
        if (how->calls && calls_at(&job, i))
            write_calls(&job, message_at(&job, i), calls_at(&job, i));
    }
    if (how->results_as_user)
        write_results(&job);
    if (how->tools)
        offer_tools(&job);
    if (how->no_system || how->no_later_system)
        fold_system(&job);
    if (how->alternate)
        alternate(&job);
    if (how->system_tools)
        attach_tools(&job);

    if (job.failed || job.text.failed || !job.messages) {
        pt_error_set(error, "the conversation is too large to rewrite for the model's template");
        replace_messages(&job, NULL);
    }
    pt_buffer_free(&job.text);
    pt_template_free(job.tojson);
    return job.messages;
}
