#include "gguf/convert/tokens.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "gguf/convert/pipeline.h"
#include "gguf/spelling.h"

enum { PADDING_BYTES = sizeof "[PAD1048576]" };

typedef struct builder {
    pt_vocabulary_plan *vocabulary;
    json_t *ids; // Of the tokens that merges use, by their text.
    char *end;   // Of the vocabulary's own text so far.
} builder;

static pt_span keep(builder *build, pt_span text) {
    pt_span kept = {memcpy(build->end, text.data, text.size), text.size};
    build->end += text.size;
    return kept;
}

static bool is_framed(pt_span text, const char *start, const char *end) {
    size_t start_size = strlen(start);
    size_t end_size = strlen(end);
    return text.size >= start_size + end_size && memcmp(text.data, start, start_size) == 0 &&
           memcmp(text.data + text.size - end_size, end, end_size) == 0;
}

static bool check_id(const builder *build, const json_t *number, pt_span text, size_t *id,
                     pt_error *error) {
    return pt_json_index(number, build->vocabulary->count, id) ||
           PT_FAIL(error, "the token \"%.*s\" needs an id below config.json's vocab_size of %zu",
                   PT_SPAN_ARGUMENTS(text), build->vocabulary->count);
}

static bool read_base_tokens(builder *build, pt_error *error) {
    pt_vocabulary_plan *vocabulary = build->vocabulary;
    const char *key;
    json_t *number;
    json_object_foreach(build->ids, key, number) {
        pt_span text = pt_span_of(key);
        size_t id;
        if (!check_id(build, number, text, &id, error))
            return false;
        if (vocabulary->types[id])
            return PT_FAIL(error, "two tokens have the id %zu", id);
        bool is_byte = vocabulary->scores && text.size == 6 && is_framed(text, "<0x", ">");
        vocabulary->tokens[id] = text;
        vocabulary->types[id] = is_byte ? PT_TOKEN_BYTE : PT_TOKEN_NORMAL;
    }
    return true;
}

// GGUF keeps a user-defined token as plain text.
static pt_span keep_with_spaces(builder *build, pt_span text) {
    pt_span kept = {build->end, pt_unspell(PT_SPELLING_SENTENCEPIECE, text, build->end)};
    build->end += kept.size;
    return kept;
}

// Gemma 4 writes these around its thoughts and calls, and a server must see them to read those.
static bool is_shown(pt_span text) {
    static const char *const shown[] = {"<|channel>",   "<channel|>",       "<|tool_call>",
                                        "<tool_call|>", "<|tool_response>", "<tool_response|>",
                                        "<|\"|>"};
    for (size_t i = 0; i < PT_COUNT(shown); i++)
        if (pt_span_is(text, shown[i]))
            return true;
    return false;
}

// Some publishers forget to mark control tokens as special, so their look counts too, as it does
// for llama.cpp.
static bool read_added_token(builder *build, const json_t *token, pt_error *error) {
    pt_span text = pt_json_span_at(token, "content");
    size_t id;
    // Gemma 3's models of text alone share a tokenizer with those that see, but lack this token.
    if (!check_id(build, json_object_get(token, "id"), text, &id, error))
        return pt_span_is(text, "<image_soft_token>");
    bool is_control = json_is_true(json_object_get(token, "special")) ||
                      json_is_true(json_object_get(token, "control")) ||
                      is_framed(text, "<|", "|>") || is_framed(text, "<｜", "｜>");
    is_control &= !is_shown(text);
    build->vocabulary->tokens[id] = is_control ? text : keep_with_spaces(build, text);
    build->vocabulary->types[id] = is_control ? PT_TOKEN_CONTROL : PT_TOKEN_USER_DEFINED;
    return true;
}

static void pad(builder *build) {
    pt_vocabulary_plan *vocabulary = build->vocabulary;
    for (size_t id = 0; id < vocabulary->count; id++) {
        if (vocabulary->types[id])
            continue;
        char text[32];
        snprintf(text, sizeof text, "[PAD%zu]", id);
        vocabulary->tokens[id] = keep(build, pt_span_of(text));
        vocabulary->types[id] = PT_TOKEN_UNUSED;
    }
}

// A merge is ["left", "right"], or "left right" in older files.
static void split_merge(const json_t *merge, pt_span *left, pt_span *right) {
    *left = pt_json_span(json_array_get(merge, 0));
    *right = pt_json_span(json_array_get(merge, 1));
    pt_span joined = pt_json_span(merge);
    const char *space = strchr(joined.data, ' ');
    if (space) {
        *left = (pt_span){joined.data, (size_t)(space - joined.data)};
        *right = pt_span_of(space + 1);
    }
}

static const json_t *find_id(const builder *build, pt_span text) {
    return json_object_getn(build->ids, text.data, text.size);
}

// SentencePiece merges first the pair that makes the token with the highest score, so a token's
// score is minus the rank of the first merge that makes it.
static bool read_merges(builder *build, const json_t *merges, pt_error *error) {
    pt_vocabulary_plan *vocabulary = build->vocabulary;
    size_t count = json_array_size(merges);
    for (size_t id = 0; vocabulary->scores && id < vocabulary->count; id++)
        vocabulary->scores[id] = -(float)count;
    for (size_t rank = count; rank-- > 0;) {
        pt_span left;
        pt_span right;
        split_merge(json_array_get(merges, rank), &left, &right);
        if (!find_id(build, left) || !find_id(build, right))
            return PT_FAIL(error, "merge %zu is not a pair of tokens", rank + 1);
        pt_span merge = keep(build, left);
        if (vocabulary->merges)
            merge.size += keep(build, pt_span_of(" ")).size;
        merge.size += keep(build, right).size;
        size_t id;
        if (vocabulary->merges)
            vocabulary->merges[rank] = merge;
        else if (vocabulary->scores && pt_json_index(find_id(build, merge), vocabulary->count, &id))
            vocabulary->scores[id] = -(float)rank;
    }
    return true;
}

static size_t measure_text(const json_t *added, const json_t *merges, size_t tokens) {
    size_t size = tokens * PADDING_BYTES;
    for (size_t i = 0; i < json_array_size(added); i++)
        size += pt_json_span_at(json_array_get(added, i), "content").size;
    for (size_t i = 0; i < json_array_size(merges); i++) {
        pt_span left;
        pt_span right;
        split_merge(json_array_get(merges, i), &left, &right);
        size += left.size + 1 + right.size;
    }
    return size;
}

bool pt_read_tokens(pt_folder_tokenizer *tokenizer, size_t size, pt_error *error) {
    pt_vocabulary_plan *vocabulary = &tokenizer->vocabulary;
    json_t *added = json_object_get(tokenizer->definition, "added_tokens");
    json_t *model = json_object_get(tokenizer->definition, "model");
    json_t *merges = json_object_get(model, "merges");
    builder build = {.vocabulary = vocabulary, .ids = json_object_get(model, "vocab")};
    if (!json_is_object(build.ids) || !json_is_array(merges))
        return PT_FAIL(error, "the model \"%.*s\" is not supported, only BPE with vocab and merges",
                       PT_SPAN_ARGUMENTS(pt_json_span_at(model, "type")));
    if (!pt_recognise_pipeline(tokenizer->definition, vocabulary, error))
        return false;
    vocabulary->count = size;
    vocabulary->tokens = pt_allocate(size, sizeof(pt_span), error);
    vocabulary->types = pt_allocate(size, sizeof(int32_t), error);
    vocabulary->text = build.end = pt_allocate(measure_text(added, merges, size), 1, error);
    bool has_scores = json_is_true(json_object_get(model, "byte_fallback"));
    bool has_merges = !has_scores || tokenizer->is_gemma4;
    vocabulary->merge_count = has_merges ? json_array_size(merges) : 0;
    if (has_scores)
        vocabulary->scores = pt_allocate(size, sizeof(float), error);
    if (has_merges)
        vocabulary->merges = pt_allocate(vocabulary->merge_count, sizeof(pt_span), error);
    if (!vocabulary->tokens || !vocabulary->types || !vocabulary->text ||
        (has_scores && !vocabulary->scores) || (has_merges && !vocabulary->merges) ||
        !read_base_tokens(&build, error))
        return false;
    for (size_t i = 0; i < json_array_size(added); i++)
        if (!read_added_token(&build, json_array_get(added, i), error))
            return false;
    pad(&build);
    return read_merges(&build, merges, error);
}
