// The steps are put into words, with every setting that changes the tokens, and in the same way
// for both versions of tokenizer.json. The words are looked up in a table, and name the pipeline
// when it is not there.
#include "gguf/convert/pipeline.h"

#include "base/numbers.h"

#define GPT2_SPLIT                                                                                 \
    "Split('s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+)"
#define SPACES "|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define CONTRACTION "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
#define LEAD "[^\\r\\n\\p{L}\\p{N}]?"
#define GPT4_SPLIT(number)                                                                         \
    "Split(" CONTRACTION "|" LEAD "\\p{L}+|" number "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*" SPACES ")"
#define QWEN35_SPLIT                                                                               \
    "Split(" CONTRACTION "|" LEAD                                                                  \
    "[\\p{L}\\p{M}]+|\\p{N}| ?[^\\s\\p{L}\\p{M}\\p{N}]+[\\r\\n]*" SPACES ")"
#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define CASED(ending, number)                                                                      \
    LEAD UPPER "*" LOWER "+" ending "|" LEAD UPPER "+" LOWER "*" ending "|" number                 \
               "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n/]*" SPACES
#define GPT4O CASED(CONTRACTION "?", "\\p{N}{1,3}")

static const struct {
    const char *steps;
    const char *name;
    bool add_space_prefix;
} pipelines[] = {
    {GPT2_SPLIT " byte_level", "gpt-2", false},
    {"Digits(individual_digits) " GPT2_SPLIT " byte_level", "smollm", false},
    {GPT4_SPLIT("\\p{N}{1,3}") " byte_level ignore_merges", "llama-bpe", false},
    {GPT4_SPLIT("\\p{N}{1,3}") " byte_level", "smaug-bpe", false},
    {GPT4_SPLIT("\\p{N}") " byte_level", "qwen2", false},
    {QWEN35_SPLIT " byte_level", "qwen35", false},
    {"Split(" GPT4O ") byte_level", "gpt-4o", false},
    {"Split(" GPT4O " Removed invert) byte_level", "gpt-4o", false}, // It matches all of any text.
    {"Split(" CASED("", "\\p{N}") ") byte_level ignore_merges", "tekken", false},
    {"Prepend(▁) Replace(  ▁) byte_fallback", "default", true},
    {"Metaspace(▁ first) byte_fallback", "default", true},
    {"Metaspace(▁ always) byte_fallback", "default", true},
    {"Replace(  ▁) byte_fallback", "default", false},
    // Gemma's, which splits at the spaces that it has just replaced.
    {"Replace(  ▁) Split(  MergedWithPrevious) byte_fallback", "default", false},
    {"Metaspace(▁ never) byte_fallback", "default", false},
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

// A flag that is set gives its name, and a text gives itself unless it is empty or the default.
static void describe_settings(description *steps, const json_t *object) {
    static const char *const names[] = {
        "pattern",
        "content",
        "replacement",
        "prepend",
        "prepend_scheme",
        "behavior",
        "invert",
        "individual_digits",
        "add_prefix_space",
        "split",
        "whitespace_match",
        "byte_level",
        "byte_fallback",
        "ignore_merges",
        "continuing_subword_prefix",
        "end_of_word_suffix",
    };
    for (size_t i = 0; i < PT_COUNT(names); i++) {
        json_t *value = json_object_get(object, names[i]);
        // {"String": text}, {"Regex": text} or {"Regex": {"pattern": text}}
        if (json_is_object(value))
            value = json_object_iter_value(json_object_iter(value));
        pt_span text =
            json_is_object(value) ? pt_json_span_at(value, "pattern") : pt_json_span(value);
        if (json_is_true(value))
            append_word(steps, names[i]);
        else if (text.size && !pt_span_is(text, "Isolated") && !pt_span_is(text, "only_space"))
            append_word(steps, text.data);
    }
}

// Jansson limits the nesting.
static void describe(description *steps, const json_t *step, const char *list_key) {
    pt_span type = pt_json_span_at(step, "type");
    if (pt_span_is(type, "Sequence")) {
        json_t *list = json_object_get(step, list_key);
        for (size_t i = 0; i < json_array_size(list); i++)
            describe(steps, json_array_get(list, i), list_key);
    } else if (pt_span_is(type, "NFC")) {
        steps->composes_characters = true;
    } else if (pt_span_is(type, "ByteLevel")) { // Version 2 has a Split and a flag in the model.
        describe_settings(steps, step);
        if (!json_is_false(json_object_get(step, "use_regex")))
            append_word(steps, GPT2_SPLIT);
        append_word(steps, "byte_level");
    } else if (step) {
        append_word(steps, type.data);
        append(steps, "(");
        describe_settings(steps, step);
        append(steps, ")");
    }
}

bool pt_recognise_pipeline(const json_t *tokenizer, pt_vocabulary_plan *vocabulary,
                           pt_error *error) {
    pt_span version = pt_json_span_at(tokenizer, "version");
    if (!pt_span_is(version, "1.0") && !pt_span_is(version, "2.0"))
        return PT_FAIL(error, "the version \"%.*s\" is not supported, only 1.0 and 2.0",
                       PT_SPAN_ARGUMENTS(version));
    description steps = {0};
    describe(&steps, pt_json_member(tokenizer, "normalizer"), "normalizers");
    describe(&steps, pt_json_member(tokenizer, "pre_tokenizer"), "pretokenizers");
    describe(&steps, pt_json_member(tokenizer, "piece_normalizer"), "");
    describe_settings(&steps, json_object_get(tokenizer, "model"));
    for (size_t i = 0; i < PT_COUNT(pipelines); i++) {
        if (strcmp(pipelines[i].steps, steps.text) != 0)
            continue;
        vocabulary->pre_tokenizer = pipelines[i].name;
        vocabulary->add_space_prefix = pipelines[i].add_space_prefix;
        vocabulary->composes_characters = steps.composes_characters;
        return true;
    }
    return PT_FAIL(error, "the pre-tokenizer \"%s\" is not supported", steps.text);
}
