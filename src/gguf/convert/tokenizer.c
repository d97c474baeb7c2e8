#include "gguf/convert/tokenizer.h"

#include <stdlib.h>

#include "gguf/convert/config.h"
#include "gguf/convert/tokens.h"

static const char definition_name[] = "tokenizer.json";
static const char settings_name[] = "tokenizer_config.json";

static const struct {
    const char *name;
    const char *file;
} template_sources[PT_TEMPLATE_USES] = {
    [PT_TEMPLATE_USUAL] = {"default", "chat_template.jinja"},
    [PT_TEMPLATE_TOOLS] = {"tool_use", "additional_chat_templates/tool_use.jinja"},
};

// Transformers adds the tokens that only tokenizer_config.json lists, and so do we.
static bool merge_added_tokens(pt_folder_tokenizer *tokenizer, pt_error *error) {
    json_t *added = json_object_get(tokenizer->definition, "added_tokens");
    json_t *by_id = json_object_get(tokenizer->settings, "added_tokens_decoder");
    const char *id;
    json_t *token;
    json_object_foreach(by_id, id, token) {
        json_t *number = json_loads(id, JSON_DECODE_ANY, NULL);
        if (json_object_set_new(token, "id", number) != 0 || json_array_append(added, token) != 0)
            return PT_FAIL(error, "%s: the added token %.20s does not fit %s", settings_name, id,
                           definition_name);
    }
    return true;
}

// The post-processor of this type, which may be one of a sequence.
static const json_t *find_processor(const json_t *definition, const char *type) {
    const json_t *processor = json_object_get(definition, "post_processor");
    json_t *list = json_object_get(processor, "processors");
    for (size_t i = 0; !pt_span_is(pt_json_span_at(processor, "type"), type); i++) {
        if (i == json_array_size(list))
            return NULL;
        processor = json_array_get(list, i);
    }
    return processor;
}

// A token's id, or the first of a list of them; -1 for anything else.
static int32_t first_id(const pt_folder_tokenizer *tokenizer, const json_t *ids) {
    const json_t *first = json_is_array(ids) ? json_array_get(ids, 0) : ids;
    size_t id;
    return pt_json_index(first, tokenizer->vocabulary.count, &id) ? (int32_t)id : -1;
}

// The token that the post-processor puts before a text (BOS) or after it (EOS), or -1.
static int32_t framing_token(const pt_folder_tokenizer *tokenizer, pt_special_role role) {
    const json_t *processor = find_processor(tokenizer->definition, "TemplateProcessing");
    json_t *items = json_object_get(processor, "single");
    json_t *item = json_array_get(items, role == PT_SPECIAL_BOS ? 0 : json_array_size(items) - 1);
    pt_span name = pt_json_span_at(json_object_get(item, "SpecialToken"), "id");
    if (name.size) // Version 1 keeps the ids in a table.
        item = json_object_get(json_object_get(processor, "special_tokens"), name.data);
    return first_id(tokenizer, json_object_get(item, "ids"));
}

static int32_t find_token(const pt_vocabulary_plan *vocabulary, pt_span text) {
    for (size_t id = vocabulary->count; text.size && id-- > 0;)
        if (pt_span_is(vocabulary->tokens[id], text.data))
            return (int32_t)id;
    return -1;
}

static int32_t find_special(const pt_folder_tokenizer *tokenizer, const json_t *config,
                            pt_special_role role) {
    static const char *const keys[PT_SPECIAL_COUNT][2] = {
        [PT_SPECIAL_BOS] = {"bos_token", "bos_token_id"},
        [PT_SPECIAL_EOS] = {"eos_token", "eos_token_id"},
        [PT_SPECIAL_UNKNOWN] = {"unk_token", "unk_token_id"},
        [PT_SPECIAL_PADDING] = {"pad_token", "pad_token_id"},
    };
    int32_t id =
        role == PT_SPECIAL_BOS || role == PT_SPECIAL_EOS ? framing_token(tokenizer, role) : -1;
    json_t *named = json_object_get(tokenizer->settings, keys[role][0]);
    pt_span text = json_is_object(named) ? pt_json_span_at(named, "content") : pt_json_span(named);
    if (id < 0)
        id = find_token(&tokenizer->vocabulary, text);
    return id < 0 ? first_id(tokenizer, json_object_get(config, keys[role][1])) : id;
}

// A post-processor says what really happens; without one, the settings' flag does.
static bool is_added(const pt_folder_tokenizer *tokenizer, pt_special_role role, const char *flag) {
    if (tokenizer->vocabulary.special_ids[role] < 0)
        return false;
    if (pt_json_member(tokenizer->definition, "post_processor"))
        return framing_token(tokenizer, role) >= 0;
    return json_is_true(json_object_get(tokenizer->settings, flag));
}

static void read_specials(pt_folder_tokenizer *tokenizer, const json_t *config) {
    pt_vocabulary_plan *vocabulary = &tokenizer->vocabulary;
    for (pt_special_role role = 0; role < PT_SPECIAL_COUNT; role++)
        vocabulary->special_ids[role] = find_special(tokenizer, config, role);
    int32_t unknown = vocabulary->special_ids[PT_SPECIAL_UNKNOWN];
    if (vocabulary->scores && unknown >= 0)
        vocabulary->types[unknown] = PT_TOKEN_UNKNOWN;
    vocabulary->add_bos = is_added(tokenizer, PT_SPECIAL_BOS, "add_bos_token");
    vocabulary->add_eos = is_added(tokenizer, PT_SPECIAL_EOS, "add_eos_token");
}

// A template is a file of its own, or else in the settings: alone, or in a list of named ones.
static bool read_template(pt_folder_tokenizer *tokenizer, const char *folder, pt_template_use use,
                          pt_error *error) {
    pt_span *text = &tokenizer->vocabulary.chat_templates[use];
    if (pt_folder_has(folder, template_sources[use].file)) {
        text->data = tokenizer->template_files[use] =
            pt_folder_read_text(folder, template_sources[use].file, &text->size, error);
        return text->data != NULL;
    }
    json_t *templates = json_object_get(tokenizer->settings, "chat_template");
    *text = pt_json_span(use == PT_TEMPLATE_USUAL ? templates : NULL);
    for (size_t i = 0; i < json_array_size(templates); i++)
        if (pt_span_is(pt_json_span_at(json_array_get(templates, i), "name"),
                       template_sources[use].name))
            *text = pt_json_span_at(json_array_get(templates, i), "template");
    return true;
}

bool pt_folder_tokenizer_read(pt_folder_tokenizer *tokenizer, const char *folder,
                              const json_t *config, size_t size, pt_error *error) {
    *tokenizer = (pt_folder_tokenizer){
        .definition = pt_folder_read_json(folder, definition_name, error),
        .is_gemma4 =
            pt_span_is(pt_json_span_at(pt_text_config(config), "model_type"), "gemma4_text"),
    };
    if (!tokenizer->definition)
        return false;
    if (pt_folder_has(folder, settings_name)) {
        tokenizer->settings = pt_folder_read_json(folder, settings_name, error);
        if (!tokenizer->settings || !merge_added_tokens(tokenizer, error))
            return false;
    }
    if (!pt_read_tokens(tokenizer, size, error)) {
        pt_error_prefix(error, "%s", definition_name);
        return false;
    }
    read_specials(tokenizer, pt_text_config(config));
    return read_template(tokenizer, folder, PT_TEMPLATE_USUAL, error) &&
           read_template(tokenizer, folder, PT_TEMPLATE_TOOLS, error);
}

void pt_folder_tokenizer_free(pt_folder_tokenizer *tokenizer) {
    pt_vocabulary_plan_free(&tokenizer->vocabulary);
    json_decref(tokenizer->definition);
    json_decref(tokenizer->settings);
    for (size_t use = 0; use < PT_TEMPLATE_USES; use++)
        free(tokenizer->template_files[use]);
}
