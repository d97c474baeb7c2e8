#include "tune/base_logits.h"

#include "base/numbers.h"

// After it come the tokens, then the rows, each padded to a multiple of four bytes.
typedef struct header {
    char magic[8];
    uint32_t chunk_tokens;
    uint32_t vocabulary;
    uint32_t chunks;
} header;

static size_t row_bytes(const pt_base_logits *base) {
    return sizeof(pt_base_row) + pt_round_up(base->vocabulary * sizeof(uint16_t), sizeof(float));
}

static size_t rows_per_chunk(const pt_base_logits *base) {
    return base->chunk_tokens - 1 - pt_first_scored(base->chunk_tokens);
}

static bool read_header(pt_base_logits *base, pt_error *error) {
    const header *head = (const header *)base->mapping.data;
    if (base->mapping.size < sizeof *head || memcmp(head->magic, "_logits_", 8) != 0)
        return PT_FAIL(error, "%s is not a file of logits from llama-perplexity", base->path);
    base->chunk_tokens = head->chunk_tokens;
    base->vocabulary = head->vocabulary;
    base->chunks = head->chunks;
    base->tokens = (const pt_token *)(head + 1);
    if (base->chunks == 0 || base->chunk_tokens < PT_MIN_CHUNK_TOKENS)
        return PT_FAIL(error, "%s has nothing to score: %zu chunks of %zu tokens", base->path,
                       base->chunks, base->chunk_tokens);

    // In doubles, which cannot overflow and are exact for any size that a file can have.
    double chunk_bytes = (double)(base->chunk_tokens * sizeof(pt_token)) +
                         ((double)rows_per_chunk(base) * (double)row_bytes(base));
    double expected = sizeof *head + ((double)base->chunks * chunk_bytes);
    return expected == (double)base->mapping.size ||
           PT_FAIL(error, "%s is truncated or damaged: it has %zu bytes, and its header needs %.0f",
                   base->path, base->mapping.size, expected);
}

bool pt_base_logits_open(pt_base_logits *base, const char *path, pt_error *error) {
    *base = (pt_base_logits){.path = path};
    if (!pt_map_file(&base->mapping, path, error) || !read_header(base, error))
        return false;
    for (size_t i = 0; i < base->chunks * base->chunk_tokens; i++)
        if (base->tokens[i] < 0 || (size_t)base->tokens[i] >= base->vocabulary)
            return PT_FAIL(error, "%s has the token %d, outside its vocabulary of %zu", path,
                           base->tokens[i], base->vocabulary);
    return true;
}

void pt_base_logits_close(pt_base_logits *base) {
    pt_unmap_file(&base->mapping);
}

const pt_base_row *pt_base_logits_row(const pt_base_logits *base, size_t chunk, size_t position) {
    const char *rows = (const char *)(base->tokens + (base->chunks * base->chunk_tokens));
    size_t row = (chunk * rows_per_chunk(base)) + position - pt_first_scored(base->chunk_tokens);
    return (const pt_base_row *)(rows + (row * row_bytes(base)));
}
