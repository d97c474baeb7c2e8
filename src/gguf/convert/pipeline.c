// The steps are put into words, with every setting that changes the tokens. The words are looked
// up in a table, and name the pipeline when it is not there.
#include "gguf/convert/pipeline.h"

#include "base/numbers.h"

#define GPT4_SPLIT(number)                                                                         \
    "Split((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|" number                     \
    "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+ Isolated)"

static const struct {
    const char *steps;
    const char *name;
    bool is_sentencepiece;
    bool add_space_prefix;
} pipelines[] = {
    {"ByteLevel(use_regex)", .name = "gpt-2"},
    {"Digits(individual_digits) ByteLevel(use_regex)", .name = "smollm"},
    {GPT4_SPLIT("\\p{N}{1,3}") " ByteLevel() ignore_merges", .name = "llama-bpe"},
    {GPT4_SPLIT("\\p{N}{1,3}") " ByteLevel()", .name = "smaug-bpe"},
    {GPT4_SPLIT("\\p{N}") " ByteLevel()", .name = "qwen2"},
    {"Prepend(▁) Replace(  ▁)", "default", true, .add_space_prefix = true},
    {"Metaspace(▁ first)", "default", true, .add_space_prefix = true},
    {"Metaspace(▁ always)", "default", true, .add_space_prefix = true},
    {"Replace(  ▁)", "default", true, .add_space_prefix = false},
    {"Metaspace(▁ never)", "default", true, .add_space_prefix = false},
};

typedef struct description {
    char text[512];
    size_t size;
    bool composes_characters;
} description;

static void append(description *steps, const char *text) {
    size_t size = pt_min(strlen(text), sizeof steps->text - 1 - steps->size);
    memcpy(steps->text + steps->size, text, size);
    steps->size += size;
}

static void append_word(description *steps, const char *word) {
    if (steps->size && steps->text[steps->size - 1] != '(')
        append(steps, " ");
    append(steps, word);
}

// A text gives itself, and a flag its name when it is set.
static void describe_settings(description *steps, const json_t *step) {
    static const struct {
        const char *name;
        const char *set_by_default_in;
    } settings[] = {
        {"pattern", ""},
        {"content", ""},
        {"prepend", ""},
        {"replacement", ""},
        {"prepend_scheme", ""},
        {"behavior", ""},
        {"invert", ""},
        {"individual_digits", ""},
        {"add_prefix_space", "ByteLevel"},
        {"split", "Metaspace"},
        {"use_regex", "ByteLevel"},
    };
    pt_span type = pt_json_text(step, "type");
    for (size_t i = 0; i < PT_COUNT(settings); i++) {
        json_t *value = pt_json_member(step, settings[i].name);
        if (json_is_object(value)) // {"Regex": ...} or {"String": ...}
            value = json_object_iter_value(json_object_iter(value));
        if (json_is_string(value))
            append_word(steps, json_string_value(value));
        else if (value ? json_is_true(value) : pt_span_is(type, settings[i].set_by_default_in))
            append_word(steps, settings[i].name);
    }
}

// Jansson limits the nesting.
static void describe(description *steps, const json_t *step, const char *list_key) {
    pt_span type = pt_json_text(step, "type");
    if (pt_span_is(type, "Sequence")) {
        json_t *list = json_object_get(step, list_key);
        for (size_t i = 0; i < json_array_size(list); i++)
            describe(steps, json_array_get(list, i), list_key);
    } else if (pt_span_is(type, "NFC")) {
        steps->composes_characters = true;
    } else if (step) {
        append_word(steps, type.data);
        append(steps, "(");
        describe_settings(steps, step);
        append(steps, ")");
    }
}

bool pt_recognise_pipeline(const json_t *tokenizer, bool is_sentencepiece,
                           pt_vocabulary_plan *vocabulary, pt_error *error) {
    description steps = {0};
    describe(&steps, pt_json_member(tokenizer, "normalizer"), "normalizers");
    describe(&steps, pt_json_member(tokenizer, "pre_tokenizer"), "pretokenizers");
    json_t *model = json_object_get(tokenizer, "model");
    if (json_is_true(json_object_get(model, "ignore_merges")))
        append_word(&steps, "ignore_merges");
    if (pt_json_text(model, "continuing_subword_prefix").size ||
        pt_json_text(model, "end_of_word_suffix").size)
        append_word(&steps, "word_affixes");
    for (size_t i = 0; i < PT_COUNT(pipelines); i++) {
        if (pipelines[i].is_sentencepiece != is_sentencepiece ||
            strcmp(pipelines[i].steps, steps.text) != 0)
            continue;
        vocabulary->pre_tokenizer = pipelines[i].name;
        vocabulary->add_space_prefix = pipelines[i].add_space_prefix;
        vocabulary->composes_characters = steps.composes_characters;
        return true;
    }
    return PT_FAIL(error, "the pre-tokenizer \"%s\" is not supported %s byte fallback", steps.text,
                   is_sentencepiece ? "with" : "without");
}
