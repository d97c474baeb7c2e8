// Reads and checks a GGUF file's vocabulary. This is on the path to the first token, so the strings
// stay in the file, and each is hashed once.
#include "text/tokenizer.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "text/vocabulary.h"

#define KEY(name) "tokenizer.ggml." name

// Files name one end token at most, yet a chat model may stop with any of these.
static const char *const end_names[] = {
    "<|eot_id|>",      "<|eom_id|>",
    "<|end_of_text|>", "<|im_end|>",
    "<|endoftext|>",   "<|end|>",
    "<end_of_turn>",   "<turn|>",
    "<eos>",           "<|fim_pad|>",
    "<|repo_name|>",   "<|file_sep|>",
    "<reponame>",      "<｜end▁of▁sentence｜>",
};
static const char *const end_keys[] = {KEY("eot_token_id"), KEY("eom_token_id")};
_Static_assert(PT_COUNT(end_names) + PT_COUNT(end_keys) < PT_MAX_END_TOKENS, "room for EOS too");

static bool check_count(const pt_tokenizer *tokenizer, const pt_gguf *file, const char *key,
                        size_t count, pt_error *error) {
    return count >= tokenizer->tokens.count ||
           PT_FAIL(error, "%s: %s has %zu entries for %zu tokens", pt_gguf_path(file), key, count,
                   tokenizer->tokens.count);
}

static bool load_tokens(pt_tokenizer *tokenizer, const pt_gguf *file, pt_error *error) {
    size_t count = 0;
    if (!pt_string_list_load(&tokenizer->tokens, file, KEY("tokens"), error) ||
        !pt_gguf_get_i32s(file, KEY("token_type"), PT_OPTIONAL, &tokenizer->types, &count, error))
        return false;
    if (tokenizer->types)
        return check_count(tokenizer, file, KEY("token_type"), count, error);

    tokenizer->types = pt_allocate(tokenizer->tokens.count, sizeof *tokenizer->types, error);
    for (size_t i = 0; tokenizer->types && i < tokenizer->tokens.count; i++)
        tokenizer->types[i] = PT_TOKEN_NORMAL;
    return tokenizer->types != NULL;
}

static bool load_merges(pt_tokenizer *tokenizer, const pt_gguf *file, pt_error *error) {
    tokenizer->splitter = pt_word_splitter_create(tokenizer->rules, error);
    return tokenizer->splitter &&
           pt_string_list_load(&tokenizer->merges, file, KEY("merges"), error);
}

static bool load_byte_level(pt_tokenizer *tokenizer, const pt_gguf *file, pt_error *error) {
    pt_span name;
    if (!pt_gguf_get_string(file, KEY("pre"), PT_REQUIRED, &name, error))
        return false;
    tokenizer->rules = pt_word_rules_find(name);
    if (!tokenizer->rules)
        return PT_REFUSE(error, PT_CAUSE_UNSUPPORTED,
                         "%s: the pre-tokenizer '%.*s' is not supported", pt_gguf_path(file),
                         PT_SPAN_ARGUMENTS(name));
    tokenizer->spelling = PT_SPELLING_BYTE_LEVEL;
    return load_merges(tokenizer, file, error);
}

static void find_bytes_that_join_space(pt_tokenizer *tokenizer) {
    size_t mark_size = strlen(PT_SPACE_MARK);
    for (size_t i = 0; i < tokenizer->tokens.count; i++) {
        pt_span text = tokenizer->tokens.items[i];
        for (size_t at = 1; at + mark_size <= text.size; at++)
            if (memcmp(text.data + at, PT_SPACE_MARK, mark_size) == 0)
                tokenizer->joins_space[(uint8_t)text.data[at - 1]] = true;
    }
    // A space before a space is spelled as the mark, so the mark's last byte answers for it.
    tokenizer->joins_space[' '] = tokenizer->joins_space[(uint8_t)PT_SPACE_MARK[mark_size - 1]];
}

// No key says so; llama.cpp too goes by the name.
static bool is_phi_3(const pt_gguf *file) {
    pt_span name = pt_span_of("");
    pt_gguf_get_string(file, "general.name", PT_OPTIONAL, &name, &(pt_error){0});
    char text[128];
    snprintf(text, sizeof text, "%.*s", PT_SPAN_ARGUMENTS(name));
    return strcasestr(text, "phi-3") || strcasestr(text, "phi3");
}

static bool load_sentencepiece(pt_tokenizer *tokenizer, const pt_gguf *file, pt_error *error) {
    tokenizer->spelling = PT_SPELLING_SENTENCEPIECE;
    tokenizer->adds_space = true;
    tokenizer->strips_space = is_phi_3(file);
    find_bytes_that_join_space(tokenizer);
    size_t count = tokenizer->tokens.count;
    return pt_gguf_get_bool(file, KEY("add_space_prefix"), PT_OPTIONAL, &tokenizer->adds_space,
                            error) &&
           pt_gguf_get_floats(file, KEY("scores"), PT_OPTIONAL, &tokenizer->scores, &count,
                              error) &&
           check_count(tokenizer, file, KEY("scores"), count, error);
}

// Gemma 4 spells as SentencePiece does, but merges by a list, and never across the end of a line.
static bool load_gemma4(pt_tokenizer *tokenizer, const pt_gguf *file, pt_error *error) {
    static const pt_word_rules lines = {.patterns = {"\\n+"}, .adds_bos = true};
    tokenizer->spelling = PT_SPELLING_SENTENCEPIECE;
    tokenizer->rules = &lines;
    find_bytes_that_join_space(tokenizer);
    return load_merges(tokenizer, file, error);
}

static bool supports(const pt_gguf *file, pt_span model) {
    pt_span pre = pt_span_of("");
    pt_gguf_get_string(file, KEY("pre"), PT_OPTIONAL, &pre, &(pt_error){0});
    return pt_span_is(model, "llama") || pt_span_is(model, "gemma4") ||
           (pt_span_is(model, "gpt2") && pt_word_rules_find(pre));
}

static bool load_model(pt_tokenizer *tokenizer, const pt_gguf *file, pt_lent_encoder lent,
                       pt_error *error) {
    pt_span name;
    if (!pt_gguf_get_string(file, KEY("model"), PT_REQUIRED, &name, error))
        return false;
    if (lent.encode && !supports(file, name)) {
        tokenizer->lent = lent;
        tokenizer->spelling =
            pt_span_is(name, "gpt2") ? PT_SPELLING_BYTE_LEVEL : PT_SPELLING_SENTENCEPIECE;
        return load_tokens(tokenizer, file, error);
    }
    if (pt_span_is(name, "gpt2"))
        return load_tokens(tokenizer, file, error) && load_byte_level(tokenizer, file, error);
    if (pt_span_is(name, "llama"))
        return load_tokens(tokenizer, file, error) && load_sentencepiece(tokenizer, file, error);
    if (pt_span_is(name, "gemma4"))
        return load_tokens(tokenizer, file, error) && load_gemma4(tokenizer, file, error);
    return PT_REFUSE(error, PT_CAUSE_UNSUPPORTED,
                     "%s: the tokenizer '%.*s' is not supported; only gpt2, llama and gemma4 are",
                     pt_gguf_path(file), PT_SPAN_ARGUMENTS(name));
}

// An absent key leaves *token as it was. Only a token that is not needed may be PT_NOT_FOUND, which
// some files write as 2^32 - 1.
static bool load_id(const pt_tokenizer *tokenizer, const pt_gguf *file, const char *key,
                    bool needed, pt_token *token, pt_error *error) {
    uint32_t id = (uint32_t)*token;
    pt_presence presence = needed && *token == PT_NOT_FOUND ? PT_REQUIRED : PT_OPTIONAL;
    if (!pt_gguf_get_u32(file, key, presence, &id, error))
        return false;
    *token = (pt_token)id;
    return id < tokenizer->tokens.count || (*token == PT_NOT_FOUND && !needed) ||
           PT_FAIL(error, "%s: %s is %u, but there are only %zu tokens", pt_gguf_path(file), key,
                   id, tokenizer->tokens.count);
}

static void add_end(pt_tokenizer *tokenizer, pt_token token) {
    if (token != PT_NOT_FOUND)
        tokenizer->ends[tokenizer->end_count++] = token;
}

static bool load_bos_and_eos(pt_tokenizer *tokenizer, const pt_gguf *file, pt_error *error) {
    bool sentencepiece = !tokenizer->rules && !tokenizer->lent.encode;
    bool adds_bos = sentencepiece || (tokenizer->rules && tokenizer->rules->adds_bos);
    bool adds_eos = false;
    pt_token bos = sentencepiece ? 1 : PT_NOT_FOUND;
    pt_token eos = sentencepiece ? 2 : PT_NOT_FOUND;
    // Gemma 4's first files say that it needs no BOS, and it writes nonsense without one.
    bool always_bos = tokenizer->rules && tokenizer->spelling == PT_SPELLING_SENTENCEPIECE;
    if ((!always_bos &&
         !pt_gguf_get_bool(file, KEY("add_bos_token"), PT_OPTIONAL, &adds_bos, error)) ||
        !pt_gguf_get_bool(file, KEY("add_eos_token"), PT_OPTIONAL, &adds_eos, error) ||
        !load_id(tokenizer, file, KEY("bos_token_id"), adds_bos, &bos, error) ||
        !load_id(tokenizer, file, KEY("eos_token_id"), adds_eos, &eos, error))
        return false;
    tokenizer->bos = adds_bos ? bos : PT_NOT_FOUND;
    tokenizer->eos = adds_eos ? eos : PT_NOT_FOUND;
    add_end(tokenizer, eos);
    return true;
}

static bool load_ends(pt_tokenizer *tokenizer, const pt_gguf *file, pt_error *error) {
    for (size_t i = 0; i < PT_COUNT(end_keys); i++) {
        pt_token token = PT_NOT_FOUND;
        if (!load_id(tokenizer, file, end_keys[i], false, &token, error))
            return false;
        add_end(tokenizer, token);
    }
    for (size_t i = 0; i < PT_COUNT(end_names); i++) {
        pt_token token = pt_string_list_find(&tokenizer->tokens, pt_span_of(end_names[i]));
        add_end(tokenizer, token);
        // Some published files mislabel them, and a user's text could then end a turn.
        if (token != PT_NOT_FOUND)
            tokenizer->types[token] = PT_TOKEN_CONTROL;
    }
    return true;
}

static bool group_specials(pt_tokenizer *tokenizer, const pt_gguf *file, pt_error *error) {
    for (size_t i = 0; i < tokenizer->tokens.count; i++) {
        int32_t type = tokenizer->types[i];
        pt_span text = tokenizer->tokens.items[i];
        if (text.size == 0 || !(pt_token_type_is_control(type) || type == PT_TOKEN_USER_DEFINED))
            continue;
        if (text.size > PT_MAX_SPECIAL_BYTES)
            return PT_FAIL(error, "%s: special token %zu has %zu bytes; the limit is %d",
                           pt_gguf_path(file), i, text.size, PT_MAX_SPECIAL_BYTES);
        tokenizer->specials[text.size].used = true;
        tokenizer->specials[text.size].first_bytes[(uint8_t)text.data[0]] = true;
    }
    return true;
}

// The value of "<0x0A>", or PT_NOT_FOUND.
static int byte_named(pt_span text) {
    if (text.size != strlen("<0x0A>") || memcmp(text.data, "<0x", 3) != 0)
        return PT_NOT_FOUND;
    return (uint8_t)strtoul((char[]){text.data[3], text.data[4], '\0'}, NULL, 16);
}

static size_t write_piece(const pt_tokenizer *tokenizer, size_t token, char *piece) {
    pt_span text = tokenizer->tokens.items[token];
    switch (tokenizer->types[token]) {
    case PT_TOKEN_NORMAL:
        return pt_unspell(tokenizer->spelling, text, piece);
    case PT_TOKEN_USER_DEFINED:
        memcpy(piece, text.data, text.size);
        return text.size;
    case PT_TOKEN_BYTE:
        if (byte_named(text) == PT_NOT_FOUND)
            return 0;
        *piece = (char)byte_named(text);
        return 1;
    default:
        return 0;
    }
}

static bool make_pieces(pt_tokenizer *tokenizer, pt_error *error) {
    size_t count = tokenizer->tokens.count;
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += tokenizer->tokens.items[i].size;
    size_t *offsets = tokenizer->piece_offsets = pt_allocate(count + 1, sizeof *offsets, error);
    tokenizer->pieces = pt_allocate(size, 1, error);
    if (!offsets || !tokenizer->pieces)
        return false;
    for (size_t i = 0; i < count; i++)
        offsets[i + 1] = offsets[i] + write_piece(tokenizer, i, tokenizer->pieces + offsets[i]);
    return true;
}

pt_tokenizer *pt_tokenizer_open(const pt_gguf *file, pt_error *error) {
    return pt_tokenizer_open_any(file, (pt_lent_encoder){0}, error);
}

pt_tokenizer *pt_tokenizer_open_any(const pt_gguf *file, pt_lent_encoder lent, pt_error *error) {
    pt_tokenizer *tokenizer = pt_allocate(1, sizeof *tokenizer, error);
    if (tokenizer && load_model(tokenizer, file, lent, error) &&
        load_bos_and_eos(tokenizer, file, error) && load_ends(tokenizer, file, error) &&
        group_specials(tokenizer, file, error) && make_pieces(tokenizer, error))
        return tokenizer;
    pt_tokenizer_close(tokenizer);
    return NULL;
}

void pt_tokenizer_close(pt_tokenizer *tokenizer) {
    if (!tokenizer)
        return;
    pt_string_list_free(&tokenizer->tokens);
    pt_string_list_free(&tokenizer->merges);
    pt_word_splitter_free(tokenizer->splitter);
    free(tokenizer->types);
    free(tokenizer->pieces);
    free(tokenizer->piece_offsets);
    free(tokenizer->scores);
    free(tokenizer);
}

size_t pt_tokenizer_size(const pt_tokenizer *tokenizer) {
    return tokenizer->tokens.count;
}

size_t pt_tokenizer_bytes(const pt_tokenizer *tokenizer) {
    size_t count = tokenizer->tokens.count;
    size_t each = sizeof *tokenizer->types + sizeof *tokenizer->piece_offsets +
                  (tokenizer->scores ? sizeof *tokenizer->scores : 0);
    return sizeof *tokenizer + count * each + tokenizer->piece_offsets[count] +
           pt_string_list_bytes(&tokenizer->tokens) + pt_string_list_bytes(&tokenizer->merges);
}

pt_span pt_tokenizer_piece(const pt_tokenizer *tokenizer, pt_token token) {
    const size_t *offsets = tokenizer->piece_offsets + token;
    return (pt_span){tokenizer->pieces + offsets[0], offsets[1] - offsets[0]};
}

pt_span pt_tokenizer_label(const pt_tokenizer *tokenizer, pt_token token) {
    return pt_token_type_is_control(tokenizer->types[token]) ? tokenizer->tokens.items[token]
                                                             : pt_tokenizer_piece(tokenizer, token);
}

bool pt_tokenizer_is_control(const pt_tokenizer *tokenizer, pt_token token) {
    return pt_token_type_is_control(tokenizer->types[token]);
}

bool pt_tokenizer_is_end(const pt_tokenizer *tokenizer, pt_token token) {
    for (size_t i = 0; i < tokenizer->end_count; i++)
        if (tokenizer->ends[i] == token)
            return true;
    return false;
}
