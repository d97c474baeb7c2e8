#include "chat/prompt/prompt.h"

#include "chat/prompt/format.h"
#include "chat/prompt/history.h"
#include "chat/prompt/reply_grammar.h"
#include "chat/syntax/scanner.h"

// What is tried, in this order, on a conversation that the template refuses. Each includes those
// before it.
typedef enum repair {
    REPAIR_NOTHING,
    REPAIR_TOOLS,
    REPAIR_SEVERAL_CALLS,
    REPAIR_TURNS,
    REPAIR_CALLS_AS_TEXT,
    REPAIR_TOOLS_AS_TEXT, // Only where the model calls them as Hermes does.
    REPAIR_COUNT,
} repair;

// OpenAI lets a tool have no description and no parameters, which some templates count on.
static json_t *complete_tools(const json_t *tools) {
    json_t *complete = json_deep_copy(tools);
    json_t *defaults = json_pack("{ss s{ss s{}}}", "description", "", "parameters", "type",
                                 "object", "properties");
    for (size_t i = 0; i < json_array_size(complete); i++) {
        json_t *function = json_object_get(json_array_get(complete, i), "function");
        json_object_update_missing(function, defaults);
        json_object_update_missing(json_object_get(function, "parameters"),
                                   json_object_get(defaults, "parameters"));
    }
    json_decref(defaults);
    return complete;
}

static const pt_call_syntax *syntax_of(const pt_chat_template *template) {
    return template->syntax ? template->syntax : &pt_call_syntaxes[PT_HERMES];
}

static bool render_with(pt_prompt *prompt, const pt_chat_template *template, const pt_chat *chat,
                        repair level, pt_error *error) {
    bool as_text = level >= REPAIR_CALLS_AS_TEXT;
    bool offers_tools = !template->syntax || (level >= REPAIR_TOOLS_AS_TEXT &&
                                              template->syntax == &pt_call_syntaxes[PT_HERMES]);
    pt_rewriting how = {
        .tools = offers_tools ? chat->tools : NULL,
        .system_tools = template->tools_in_system ? chat->tools : NULL,
        .calls = template->writes_calls && !as_text ? NULL : syntax_of(template),
        .results_as_user = !template->writes_results || as_text,
        .no_system = !template->has_system,
        .no_later_system = !template->has_later_system || level >= REPAIR_TURNS,
        .one_call_a_turn = template->writes_calls && level >= REPAIR_SEVERAL_CALLS,
        .alternate = level >= REPAIR_TURNS,
    };
    json_t *messages = pt_rewrite_history(chat->messages, &how, error);
    json_t *tools = offers_tools ? NULL : chat->tools;
    json_t *completed = tools && level >= REPAIR_TOOLS ? complete_tools(tools) : NULL;
    bool ok = messages && pt_chat_template_render(prompt->format, template, messages,
                                                  completed ? completed : tools, chat->variables,
                                                  &prompt->text, error);
    json_decref(messages);
    json_decref(completed);
    return ok;
}

// Whether the prompt, less white space, starts or ends with `marker` as markup.
static bool has_markup(const pt_prompt *prompt, pt_span marker, bool at_end) {
    pt_span text = pt_span_trim(pt_buffer_span(&prompt->text.text));
    if (!marker.size || marker.size > text.size)
        return false;
    const char *place = text.data + (at_end ? text.size - marker.size : 0);
    const char *flags = prompt->text.plain.data + (place - prompt->text.text.data);
    return memcmp(place, marker.data, marker.size) == 0 && !memchr(flags, true, marker.size);
}

static bool ends_with_markup(const pt_prompt *prompt, const char *marker) {
    return has_markup(prompt, pt_span_of(marker), true);
}

static pt_span bos_of(const pt_prompt *prompt) {
    return pt_json_span_at(prompt->format->variables, "bos_token");
}

static bool starts_with_bos(const pt_prompt *prompt) {
    return has_markup(prompt, bos_of(prompt), false);
}

static void put_bos_first(pt_prompt *prompt) {
    pt_marked_text rest = prompt->text;
    prompt->text = (pt_marked_text){0};
    pt_marked_text_add(&prompt->text, bos_of(prompt), false);
    pt_buffer_add(&prompt->text.text, pt_buffer_span(&rest.text));
    pt_buffer_add(&prompt->text.plain, pt_buffer_span(&rest.plain));
    pt_marked_text_free(&rest);
}

// The error is that of the conversation as it came.
static bool render(pt_prompt *prompt, const pt_chat_template *template, const pt_chat *chat,
                   pt_error *error) {
    bool ok = render_with(prompt, template, chat, REPAIR_NOTHING, error);
    for (repair level = REPAIR_TOOLS; !ok && level < REPAIR_COUNT; level++)
        ok = render_with(prompt, template, chat, level, &(pt_error){0});
    if (!ok) {
        pt_error_prefix(error, "the model's chat template refuses this conversation");
        error->cause = PT_CAUSE_REQUEST;
        return false;
    }
    pt_reveal_markers(&prompt->text);
    if (prompt->format->needs_our_bos && !starts_with_bos(prompt))
        put_bos_first(prompt);
    return true;
}

static void add_markup(pt_prompt *prompt, const char *text) {
    pt_marked_text_add(&prompt->text, pt_syntax_text(text), false);
}

// Under a grammar, the prompt opens the block, so that the model need not choose to.
static bool settle_thinking(pt_prompt *prompt, pt_thinking wanted, pt_error *error) {
    const pt_think_syntax *syntax = prompt->format->thinking;
    pt_reply_shape *reply = &prompt->reply;
    reply->thinking = syntax ? syntax : &pt_think_tags;
    if (!syntax)
        return true;
    reply->in_thinking = ends_with_markup(prompt, syntax->open);
    if (wanted == PT_THINKING_OFF && reply->in_thinking) {
        add_markup(prompt, "\n");
        add_markup(prompt, syntax->close);
        add_markup(prompt, "\n\n");
        reply->in_thinking = false;
    }
    if (wanted != PT_THINKING_ON || !reply->constrained || ends_with_markup(prompt, syntax->close))
        return true;
    if (prompt->format->thinking_ends_in_control)
        return PT_REFUSE(error, PT_CAUSE_REQUEST,
                         "this model cannot think before a schema's answer or a required call, "
                         "since no grammar can write its token %s; turn thinking off",
                         syntax->close);
    if (!reply->in_thinking) {
        add_markup(prompt, syntax->open);
        add_markup(prompt, "\n");
    }
    reply->in_thinking = true;
    return true;
}

static bool constrain(pt_prompt *prompt, const pt_chat *chat, pt_error *error) {
    bool opens_call = chat->tool_choice == PT_TOOLS_REQUIRED && !prompt->reply.in_thinking;
    if (opens_call)
        add_markup(prompt, pt_buffer_span(&prompt->call_opening).data);
    return pt_reply_grammar(&prompt->grammar, chat, &prompt->reply, opens_call, error);
}

// Once the model has begun a call, the rest is written as if one had been required.
static bool constrain_calls(pt_prompt *prompt, pt_chat chat, pt_error *error) {
    pt_reply_shape rest = prompt->reply;
    rest.in_thinking = false;
    chat.tool_choice = PT_TOOLS_REQUIRED;
    return pt_reply_grammar(&prompt->call_grammar, &chat, &rest, true, error);
}

static bool has_strict_tool(const json_t *tools) {
    for (size_t i = 0; i < json_array_size(tools); i++)
        if (json_is_true(
                json_object_get(json_object_get(json_array_get(tools, i), "function"), "strict")))
            return true;
    return false;
}

static void expect_reply(pt_prompt *prompt, const pt_chat_template *template, const pt_chat *chat) {
    const pt_call_syntax *syntax = chat->tools ? syntax_of(template) : NULL;
    bool required = chat->tool_choice == PT_TOOLS_REQUIRED;
    bool strict = !required && !chat->schema && has_strict_tool(chat->tools);
    prompt->reply = (pt_reply_shape){
        .calls = syntax,
        .tools = chat->tools,
        // A model that never learned to call does not know when to stop, once it is made to.
        .single_call = chat->single_call || ((required || strict) && !template->syntax),
        .constrained = chat->schema || required,
        .strict_calls = strict,
    };
    if (syntax && !syntax->starts_bare) {
        pt_buffer_add(&prompt->call_opening, pt_syntax_text(syntax->open));
        pt_buffer_add(&prompt->call_opening, pt_syntax_text(syntax->list_open));
    }
}

static pt_thinking thinking_of(const pt_chat *chat, bool constrained) {
    const json_t *variable = json_object_get(chat->variables, "enable_thinking");
    if (chat->thinking != PT_THINKING_DEFAULT)
        return chat->thinking;
    if (json_is_boolean(variable))
        return json_is_true(variable) ? PT_THINKING_ON : PT_THINKING_OFF;
    return constrained ? PT_THINKING_OFF : PT_THINKING_DEFAULT;
}

static bool check_tool_names(const json_t *tools, pt_error *error) {
    for (size_t i = 0; i < json_array_size(tools); i++) {
        const json_t *function = json_object_get(json_array_get(tools, i), "function");
        pt_span name = pt_json_span_at(function, "name");
        if (!pt_is_word(name))
            return PT_REFUSE(error, PT_CAUSE_REQUEST,
                             "a call cannot name the tool '%.80s'; use letters, digits and _-.",
                             name.data);
    }
    return true;
}

bool pt_prompt_build(pt_prompt *prompt, const pt_chat_format *format, const pt_chat *chat,
                     pt_error *error) {
    *prompt = (pt_prompt){.format = format};
    // A model that is shown tools calls them, so one that may not is shown none.
    pt_chat shown = *chat;
    if (chat->tool_choice == PT_TOOLS_NONE || !json_array_size(chat->tools))
        shown.tools = NULL;
    if (chat->tool_choice == PT_TOOLS_REQUIRED && !shown.tools)
        return PT_REFUSE(error, PT_CAUSE_REQUEST, "a call is required, but there are no tools");
    if (!check_tool_names(shown.tools, error))
        return false;
    const pt_chat_template *template =
        shown.tools && format->with_tools.compiled ? &format->with_tools : &format->usual;
    expect_reply(prompt, template, &shown);

    shown.thinking = thinking_of(chat, prompt->reply.constrained);
    shown.variables = chat->variables ? json_copy(chat->variables) : json_object();
    bool ok = shown.thinking == PT_THINKING_DEFAULT
                  ? shown.variables != NULL
                  : json_object_set(shown.variables, "enable_thinking",
                                    json_boolean(shown.thinking == PT_THINKING_ON)) == 0;
    ok = (ok || PT_FAIL(error, "out of memory for the template's variables")) &&
         render(prompt, template, &shown, error) &&
         settle_thinking(prompt, shown.thinking, error) &&
         (!prompt->reply.constrained || constrain(prompt, &shown, error)) &&
         (!prompt->reply.strict_calls || constrain_calls(prompt, shown, error)) &&
         pt_buffer_check(&prompt->call_opening, error) &&
         pt_buffer_check(&prompt->text.text, error) && pt_buffer_check(&prompt->text.plain, error);
    json_decref(shown.variables);
    return ok;
}

void pt_prompt_free(pt_prompt *prompt) {
    pt_marked_text_free(&prompt->text);
    pt_buffer_free(&prompt->grammar);
    pt_buffer_free(&prompt->call_opening);
    pt_buffer_free(&prompt->call_grammar);
}

pt_encode_options pt_prompt_encoding(const pt_prompt *prompt) {
    return (pt_encode_options){
        .add_special = !starts_with_bos(prompt) && !prompt->format->tokenizer_adds_eos,
        .parse_special = true,
        .plain = (const uint8_t *)prompt->text.plain.data,
        .markup = pt_buffer_span(&prompt->format->markup),
    };
}
