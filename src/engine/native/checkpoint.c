// A checkpoint is a header, then the text in slices of one cache block's positions: a checksum, the
// tokens, and that block of each stream. So a start of the text costs only its own slices to read.
#include "engine/native/checkpoint.h"

#include <xxhash.h>

enum { CHECKPOINT_VERSION = 2 };

typedef struct header {
    uint64_t model_key;
    uint64_t layout;
    uint64_t tokens;
    uint64_t checksum; // Of the fields above.
} header;

typedef struct slice_head {
    uint64_t checksum; // Of the rest of the slice, seeded with the checksum before it.
    pt_token tokens[PT_KV_BLOCK];
} slice_head;

// An f16 cache is the same for every tier; an 8-bit one is in the order of the tier's panels.
static uint64_t layout_of(const pt_pass *pass) {
    uint64_t panels = (uint64_t)pass->kernels.panel_run << 8 | pass->kernels.panel_bias;
    return (uint64_t)CHECKPOINT_VERSION << 32 | (pass->cache.type == PT_KV_Q8 ? panels : 0);
}

static uint64_t checksum_of(const header *start) {
    return XXH3_64bits(start, offsetof(header, checksum));
}

static size_t slice_bytes(const pt_kv_cache *cache) {
    return sizeof(slice_head) + cache->streams * cache->block_bytes;
}

static uint8_t *block_of(const pt_kv_cache *cache, size_t stream, size_t slice) {
    return pt_kv_stream(cache, stream) + slice * cache->block_bytes;
}

static size_t tokens_in(size_t slice, size_t total) {
    return pt_min(PT_KV_BLOCK, total - slice * PT_KV_BLOCK);
}

// The rest of the last block may hold keys and values of an earlier text, which must not get out.
static void clear_last_block(const pt_pass *pass, size_t tokens) {
    for (size_t stream = 0; stream < pass->cache.streams; stream++)
        for (size_t position = tokens; position % PT_KV_BLOCK; position++)
            pt_kv_store(&pass->cache, &pass->kernels, stream, position,
                        (float[PT_MAX_HEAD_SIZE]){0}, (float[PT_MAX_HEAD_SIZE]){0});
}

static bool write_slice(const pt_session *session, size_t slice, uint64_t *checksum, FILE *file) {
    const pt_kv_cache *cache = &session->pass.cache;
    slice_head head = {0};
    memcpy(head.tokens, session->text.items + slice * PT_KV_BLOCK,
           tokens_in(slice, session->text.count) * sizeof(pt_token));
    *checksum = XXH3_64bits_withSeed(head.tokens, sizeof head.tokens, *checksum);
    for (size_t stream = 0; stream < cache->streams; stream++)
        *checksum =
            XXH3_64bits_withSeed(block_of(cache, stream, slice), cache->block_bytes, *checksum);
    head.checksum = *checksum;
    bool written = fwrite(&head, sizeof head, 1, file) == 1;
    for (size_t stream = 0; written && stream < cache->streams; stream++)
        written = fwrite(block_of(cache, stream, slice), cache->block_bytes, 1, file) == 1;
    return written;
}

bool pt_checkpoint_save(pt_session *session, uint64_t model_key, FILE *stream,
                        const pt_progress *progress, pt_error *error) {
    header start = {model_key, layout_of(&session->pass), session->text.count, 0};
    uint64_t checksum = start.checksum = checksum_of(&start);
    clear_last_block(&session->pass, start.tokens);
    bool written = fwrite(&start, sizeof start, 1, stream) == 1;
    size_t slices = pt_divide_up(start.tokens, PT_KV_BLOCK);
    for (size_t slice = 0; written && slice < slices; slice++) {
        if (!pt_progress_report(progress, "saving the state", (double)slice / (double)slices,
                                error))
            return false;
        written = write_slice(session, slice, &checksum, stream);
    }
    return written || PT_FAIL_ERRNO(error, "cannot save the state");
}

static bool read_header(const pt_session *session, uint64_t model_key, pt_span state, header *start,
                        pt_error *error) {
    if (state.size < sizeof *start)
        return PT_FAIL(error, "the saved state is damaged: it has only %zu bytes", state.size);
    memcpy(start, state.data, sizeof *start);
    if (start->checksum != checksum_of(start))
        return PT_FAIL(error, "the saved state is damaged: its header's checksum is wrong");
    if (start->model_key != model_key)
        return PT_FAIL(error, "the saved state is another model's");
    if (start->layout != layout_of(&session->pass))
        return PT_FAIL(error, "the saved state is for another kind of KV cache");
    size_t slices = pt_divide_up(start->tokens, PT_KV_BLOCK);
    return (start->tokens <= PT_MAX_CONTEXT &&
            state.size == sizeof *start + slices * slice_bytes(&session->pass.cache)) ||
           PT_FAIL(error, "the saved state is damaged: its size is wrong");
}

static bool check_slices(const pt_kv_cache *cache, const char *at, size_t slices,
                         uint64_t checksum) {
    for (size_t slice = 0; slice < slices; slice++) {
        slice_head head;
        memcpy(&head, at, sizeof head);
        at += sizeof head;
        checksum = XXH3_64bits_withSeed(head.tokens, sizeof head.tokens, checksum);
        for (size_t stream = 0; stream < cache->streams; stream++, at += cache->block_bytes)
            checksum = XXH3_64bits_withSeed(at, cache->block_bytes, checksum);
        if (checksum != head.checksum)
            return false;
    }
    return true;
}

bool pt_checkpoint_restore(pt_session *session, uint64_t model_key, pt_span state, size_t wanted,
                           pt_error *error) {
    const pt_kv_cache *cache = &session->pass.cache;
    header start;
    if (!read_header(session, model_key, state, &start, error))
        return false;
    size_t tokens = pt_min(start.tokens, wanted);
    if (tokens > session->config.context)
        return PT_FAIL(error, "the saved state has %zu tokens, more than the context of %zu",
                       tokens, session->config.context);
    size_t slices = pt_divide_up(tokens, PT_KV_BLOCK);
    const char *at = state.data + sizeof start;
    if (!check_slices(cache, at, slices, start.checksum))
        return PT_FAIL(error, "the saved state is damaged: a checksum is wrong");

    for (size_t slice = 0; slice < slices; slice++) {
        memcpy(session->text.items + slice * PT_KV_BLOCK, at + offsetof(slice_head, tokens),
               tokens_in(slice, tokens) * sizeof(pt_token));
        at += sizeof(slice_head);
        for (size_t stream = 0; stream < cache->streams; stream++, at += cache->block_bytes)
            memcpy(block_of(cache, stream, slice), at, cache->block_bytes);
    }
    session->text.count = tokens;
    return true;
}
