// Text to tokens: special tokens are found first, what lies between them is cut into words, and
// each word is spelled as the vocabulary spells it and merged.
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "text/merger.h"
#include "text/utf8.h"
#include "text/vocabulary.h"

typedef struct encoding {
    const pt_tokenizer *tokenizer;
    pt_tokens tokens;
    size_t token_capacity;
    pt_merger merger;
    char *spelled; // The word in hand,
    char *key;     // and room for any merge within it.
    size_t word_capacity;
} encoding;

static bool append(encoding *job, pt_token token, pt_error *error) {
    if (job->tokens.count == job->token_capacity) {
        pt_token *items = realloc(job->tokens.items, 2 * job->token_capacity * sizeof *items);
        if (!items)
            return PT_FAIL(error, "out of memory after %zu tokens", job->tokens.count);
        job->tokens.items = items;
        job->token_capacity *= 2;
    }
    job->tokens.items[job->tokens.count++] = token;
    return true;
}

// Merging never makes a control or byte token out of the letters of its name.
static pt_token find_plain(const pt_tokenizer *tokenizer, pt_span spelled) {
    pt_token token = pt_string_list_find(&tokenizer->tokens, spelled);
    if (token == PT_NOT_FOUND)
        return token;
    int32_t type = tokenizer->types[token];
    return pt_token_type_is_control(type) || type == PT_TOKEN_BYTE ? PT_NOT_FOUND : token;
}

static pt_token find_byte(const pt_tokenizer *tokenizer, char byte) {
    char name[sizeof "<0x0A>"];
    if (tokenizer->spelling == PT_SPELLING_BYTE_LEVEL) {
        size_t size = pt_spell(tokenizer->spelling, (pt_span){&byte, 1}, name);
        return find_plain(tokenizer, (pt_span){name, size});
    }
    snprintf(name, sizeof name, "<0x%02X>", (uint8_t)byte);
    return pt_string_list_find(&tokenizer->tokens, pt_span_of(name));
}

// A part with no token of its own is written a byte at a time.
static bool append_part(encoding *job, pt_span part, pt_error *error) {
    pt_token token = find_plain(job->tokenizer, part);
    if (token != PT_NOT_FOUND)
        return append(job, token, error);

    size_t size = pt_unspell(job->tokenizer->spelling, part, job->key);
    for (size_t i = 0; i < size; i++) {
        token = find_byte(job->tokenizer, job->key[i]);
        if (token == PT_NOT_FOUND)
            return PT_FAIL(error, "the text has the byte 0x%02X, and the model has no token for it",
                           (uint8_t)job->key[i]);
        if (!append(job, token, error))
            return false;
    }
    return true;
}

static bool merge_and_append(encoding *job, pt_span spelled, pt_pair_ranker *ranker,
                             pt_error *error) {
    bool ok = pt_merge(&job->merger, spelled, ranker, job, error);
    const uint32_t *ends = job->merger.ends;
    for (size_t start = 0; ok && start < spelled.size; start = ends[start])
        ok = append_part(job, (pt_span){spelled.data + start, ends[start] - start}, error);
    return ok;
}

static bool spell(encoding *job, const char *prefix, pt_span word, pt_span *spelled,
                  pt_error *error) {
    size_t capacity = ((strlen(prefix) + word.size) * PT_MAX_SPELLED_BYTES) + 1;
    if (capacity > job->word_capacity) {
        free(job->spelled);
        job->spelled = pt_allocate(2, capacity, error);
        if (!job->spelled)
            return false;
        job->key = job->spelled + capacity;
        job->word_capacity = capacity;
    }
    size_t size = pt_spell(job->tokenizer->spelling, pt_span_of(prefix), job->spelled);
    size += pt_spell(job->tokenizer->spelling, word, job->spelled + size);
    *spelled = (pt_span){job->spelled, size};
    return true;
}

static bool rank_by_merges(void *context, pt_span pair, size_t left_size, float *rank) {
    encoding *job = context;
    memcpy(job->key, pair.data, left_size);
    job->key[left_size] = ' ';
    memcpy(job->key + left_size + 1, pair.data + left_size, pair.size - left_size);
    int32_t merge =
        pt_string_list_find(&job->tokenizer->merges, (pt_span){job->key, pair.size + 1});
    *rank = (float)merge; // Exact, as a list has fewer than 2^24 entries.
    return merge != PT_NOT_FOUND;
}

static bool encode_byte_level_word(void *context, pt_span word, pt_error *error) {
    encoding *job = context;
    pt_span spelled;
    if (!spell(job, "", word, &spelled, error))
        return false;
    pt_token whole =
        job->tokenizer->rules->whole_words ? find_plain(job->tokenizer, spelled) : PT_NOT_FOUND;
    return whole != PT_NOT_FOUND ? append(job, whole, error)
                                 : merge_and_append(job, spelled, rank_by_merges, error);
}

static bool rank_by_score(void *context, pt_span pair, size_t left_size, float *rank) {
    (void)left_size;
    const pt_tokenizer *tokenizer = ((const encoding *)context)->tokenizer;
    pt_token token = find_plain(tokenizer, pair);
    if (token == PT_NOT_FOUND)
        return false;
    *rank = tokenizer->scores ? -tokenizer->scores[token] : 0;
    return true;
}

// SentencePiece merges a text as one word. Cutting it at the spaces that no token can span gives
// the same tokens in linear time.
static bool encode_sentencepiece(encoding *job, pt_span text, pt_error *error) {
    const pt_tokenizer *tokenizer = job->tokenizer;
    for (size_t start = 0, end = 1; end <= text.size; end++) {
        if (end < text.size &&
            (text.data[end] != ' ' || tokenizer->joins_space[(uint8_t)text.data[end - 1]]))
            continue;
        const char *prefix = start == 0 && tokenizer->adds_space ? " " : "";
        pt_span spelled;
        if (!spell(job, prefix, (pt_span){text.data + start, end - start}, &spelled, error) ||
            !merge_and_append(job, spelled, tokenizer->rules ? rank_by_merges : rank_by_score,
                              error))
            return false;
        start = end;
    }
    return true;
}

// A line, or the line ends between two, which may be a token that no merge makes.
static bool encode_line(void *context, pt_span line, pt_error *error) {
    encoding *job = context;
    pt_token whole = line.data[0] == '\n' ? find_plain(job->tokenizer, line) : PT_NOT_FOUND;
    return whole != PT_NOT_FOUND ? append(job, whole, error)
                                 : encode_sentencepiece(job, line, error);
}

// Every special token that may be in the text is already out, so one that comes back is cut in two.
static bool encode_lent(encoding *job, pt_span text, pt_error *error) {
    const pt_tokenizer *tokenizer = job->tokenizer;
    pt_tokens tokens = {0};
    bool ok = tokenizer->lent.encode(tokenizer->lent.context, text, false, &tokens, error);
    for (size_t i = 0; ok && i < tokens.count; i++) {
        int32_t type = tokenizer->types[tokens.items[i]];
        pt_span name = tokenizer->tokens.items[tokens.items[i]];
        bool special = name.size && (type == PT_TOKEN_CONTROL || type == PT_TOKEN_USER_DEFINED);
        size_t cut = special ? pt_utf8_at(name, 0).size : name.size;
        if (cut < name.size && pt_span_find(text, name))
            ok = encode_lent(job, (pt_span){name.data, cut}, error) &&
                 encode_lent(job, (pt_span){name.data + cut, name.size - cut}, error);
        else
            ok = append(job, tokens.items[i], error);
    }
    free(tokens.items);
    return ok;
}

static bool encode_plain(encoding *job, pt_span text, pt_error *error) {
    if (job->tokenizer->lent.encode)
        return encode_lent(job, text, error);
    if (!job->tokenizer->rules)
        return encode_sentencepiece(job, text, error);
    bool by_lines = job->tokenizer->spelling == PT_SPELLING_SENTENCEPIECE;
    return pt_split_words(job->tokenizer->splitter, text,
                          by_lines ? encode_line : encode_byte_level_word, job, error);
}

static bool is_special(const pt_tokenizer *tokenizer, pt_span text, size_t at, size_t size,
                       const pt_encode_options *options) {
    pt_token token = pt_string_list_find(&tokenizer->tokens, (pt_span){text.data + at, size});
    if (token == PT_NOT_FOUND)
        return false;
    bool is_control = pt_token_type_is_control(tokenizer->types[token]);
    return (is_control || tokenizer->types[token] == PT_TOKEN_USER_DEFINED) &&
           pt_may_be_special(options, text, at, size, is_control);
}

// Gives each byte the size of the special token that covers it. Where two overlap the longer wins,
// so one that is in the way always covers the first or last byte of the other.
static void mark_specials(const pt_tokenizer *tokenizer, pt_span text,
                          const pt_encode_options *options, uint8_t *sizes) {
    for (size_t size = PT_MAX_SPECIAL_BYTES; size > 0; size--) {
        const pt_special_group *group = &tokenizer->specials[size];
        for (size_t at = 0; group->used && at + size <= text.size; at++)
            if (group->first_bytes[(uint8_t)text.data[at]] && !sizes[at] && !sizes[at + size - 1] &&
                is_special(tokenizer, text, at, size, options))
                memset(sizes + at, (int)size, size);
    }
}

static bool strips_space(const pt_tokenizer *tokenizer, pt_span special) {
    return tokenizer->strips_space && !pt_span_is(special, "<s>") &&
           !pt_span_is(special, "<unk>") && !pt_span_is(special, "<|endoftext|>");
}

static bool encode_text(encoding *job, pt_span text, const pt_encode_options *options,
                        pt_error *error) {
    uint8_t *special_sizes = pt_allocate(text.size, 1, error);
    if (!special_sizes)
        return false;
    mark_specials(job->tokenizer, text, options, special_sizes);

    bool ok = true;
    for (size_t at = 0; ok && at < text.size;) {
        pt_span part = {text.data + at, special_sizes[at]};
        if (part.size > 0) {
            ok = append(job, pt_string_list_find(&job->tokenizer->tokens, part), error);
            bool strips = strips_space(job->tokenizer, part);
            while (strips && at + part.size < text.size && !special_sizes[at + part.size] &&
                   isspace((uint8_t)part.data[part.size]))
                part.size++;
        } else {
            while (at + part.size < text.size && !special_sizes[at + part.size])
                part.size++;
            ok = encode_plain(job, part, error);
        }
        at += part.size;
    }
    free(special_sizes);
    return ok;
}

static bool append_bos(encoding *job, pt_error *error) {
    const pt_tokenizer *tokenizer = job->tokenizer;
    if (!tokenizer->lent.encode)
        return tokenizer->bos == PT_NOT_FOUND || append(job, tokenizer->bos, error);
    // Where the file does not say whether to add it, only the lender knows.
    pt_tokens added = {0};
    bool ok =
        tokenizer->lent.encode(tokenizer->lent.context, pt_span_of(""), true, &added, error) &&
        (added.count <= (tokenizer->eos != PT_NOT_FOUND) || append(job, added.items[0], error));
    free(added.items);
    return ok;
}

bool pt_tokenizer_encode(const pt_tokenizer *tokenizer, pt_span text, pt_encode_options options,
                         pt_tokens *tokens, pt_error *error) {
    *tokens = (pt_tokens){0};
    if (text.size > PT_MAX_TEXT_BYTES)
        return PT_FAIL(error, "the text has %zu bytes; the limit is %d", text.size,
                       PT_MAX_TEXT_BYTES);
    bool adds_eos = options.add_special && tokenizer->eos != PT_NOT_FOUND;

    encoding job = {.tokenizer = tokenizer, .token_capacity = 64};
    job.tokens.items = pt_allocate(job.token_capacity, sizeof *job.tokens.items, error);
    bool ok = job.tokens.items && (!options.add_special || append_bos(&job, error)) &&
              encode_text(&job, text, &options, error) &&
              (!adds_eos || append(&job, tokenizer->eos, error));
    pt_merger_free(&job.merger);
    free(job.spelled);
    if (ok)
        *tokens = job.tokens;
    else
        free(job.tokens.items);
    return ok;
}
