// A checkpoint is a header, the tokens, and the used blocks of each stream of the cache.
#include "engine/native/checkpoint.h"

#include <xxhash.h>

enum { CHECKPOINT_VERSION = 1 };

typedef struct header {
    uint64_t checksum; // Of all that follows it.
    uint64_t model_key;
    uint64_t layout;
    uint64_t tokens;
} header;

// An f16 cache is the same for every tier; an 8-bit one is in the order of the tier's panels.
static uint64_t layout_of(const pt_pass *pass) {
    uint64_t panels = (uint64_t)pass->kernels.panel_run << 8 | pass->kernels.panel_bias;
    return (uint64_t)CHECKPOINT_VERSION << 32 | (pass->cache.type == PT_KV_Q8 ? panels : 0);
}

static size_t stream_bytes(const pt_kv_cache *cache, size_t tokens) {
    return pt_divide_up(tokens, PT_KV_BLOCK) * cache->block_bytes;
}

static size_t stream_at(const pt_kv_cache *cache, size_t tokens, size_t stream) {
    return sizeof(header) + tokens * sizeof(pt_token) + stream * stream_bytes(cache, tokens);
}

static uint64_t checksum_of(const pt_state *state) {
    return XXH3_64bits(state->data + sizeof(uint64_t), state->size - sizeof(uint64_t));
}

// The rest of the last block may hold keys and values of an earlier text, which must not get out.
static void clear_last_block(const pt_pass *pass, size_t tokens) {
    for (size_t stream = 0; stream < pass->cache.streams; stream++)
        for (size_t position = tokens; position % PT_KV_BLOCK; position++)
            pt_kv_store(&pass->cache, &pass->kernels, stream, position,
                        (float[PT_MAX_HEAD_SIZE]){0}, (float[PT_MAX_HEAD_SIZE]){0});
}

bool pt_checkpoint_save(pt_session *session, uint64_t model_key, pt_state *state, pt_error *error) {
    const pt_kv_cache *cache = &session->pass.cache;
    size_t tokens = session->text.count;
    size_t size = stream_at(cache, tokens, cache->streams);
    uint8_t *data = pt_allocate(size, 1, error);
    if (!data)
        return false;
    *state = (pt_state){data, size};
    clear_last_block(&session->pass, tokens);
    header *start = (header *)state->data;
    *start = (header){0, model_key, layout_of(&session->pass), tokens};
    memcpy(start + 1, session->text.items, tokens * sizeof(pt_token));
    for (size_t stream = 0; stream < cache->streams; stream++)
        memcpy(state->data + stream_at(cache, tokens, stream), pt_kv_stream(cache, stream),
               stream_bytes(cache, tokens));
    start->checksum = checksum_of(state);
    return true;
}

bool pt_checkpoint_restore(pt_session *session, uint64_t model_key, const pt_state *state,
                           pt_error *error) {
    const pt_kv_cache *cache = &session->pass.cache;
    header start;
    if (state->size < sizeof start)
        return PT_FAIL(error, "the saved state is damaged: it has only %zu bytes", state->size);
    memcpy(&start, state->data, sizeof start);
    if (start.checksum != checksum_of(state))
        return PT_FAIL(error, "the saved state is damaged: its checksum is wrong");
    if (start.model_key != model_key)
        return PT_FAIL(error, "the saved state is another model's");
    size_t tokens = start.tokens;
    if (tokens > session->config.context)
        return PT_FAIL(error, "the saved state has %zu tokens, more than the context of %zu",
                       tokens, session->config.context);
    if (start.layout != layout_of(&session->pass) ||
        state->size != stream_at(cache, tokens, cache->streams))
        return PT_FAIL(error, "the saved state is for another kind of KV cache");

    memcpy(session->text.items, state->data + sizeof start, tokens * sizeof(pt_token));
    session->text.count = tokens;
    for (size_t stream = 0; stream < cache->streams; stream++)
        memcpy(pt_kv_stream(cache, stream), state->data + stream_at(cache, tokens, stream),
               stream_bytes(cache, tokens));
    return true;
}
