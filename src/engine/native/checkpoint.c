// A checkpoint is a header, then the text in slices of one cache block's positions: a checksum, the
// tokens, and that block of each stream that is no ring. So a start of the text costs only its own
// slices to read. The state's snapshots follow, each after a checksum and its position.
#include "engine/native/checkpoint.h"

#include <xxhash.h>

enum { CHECKPOINT_VERSION = 2, HAS_RINGS = 1 << 16, HAS_EXTENDED_ROPE = 1 << 17 };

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

typedef struct snapshot_head {
    uint64_t checksum; // Of its data, seeded with its position and the header's checksum.
    uint64_t position;
} snapshot_head;

// An f16 cache is the same for every tier; an 8-bit one is in the order of the tier's panels.
static uint64_t layout_of(const pt_session *session) {
    const pt_pass *pass = &session->pass;
    uint64_t panels = (uint64_t)pass->kernels.panel_run << 8 | pass->kernels.panel_bias;
    return (uint64_t)CHECKPOINT_VERSION << 32 | (session->config.kv_type == PT_KV_Q8 ? panels : 0) |
           (pass->state.ring_blocks ? HAS_RINGS : 0) |
           (pass->ropes[0] == &pass->model->ropes.extended ? HAS_EXTENDED_ROPE : 0);
}

static uint64_t checksum_of(const header *start) {
    return XXH3_64bits(start, offsetof(header, checksum));
}

// Walks the blocks of one slice.
typedef struct walk {
    const pt_state *state;
    size_t slice;
    size_t layer, stream; // Of the next block.
    const pt_kv_cache *cache;
    uint8_t *block;
} walk;

static bool next_block(walk *at) {
    for (; at->layer < at->state->model->plan.layers; at->layer++, at->stream = 0) {
        at->cache = &at->state->layers[at->layer].cache;
        if (!at->cache->is_ring && at->stream < at->cache->streams) {
            at->block = pt_kv_block_start(at->cache, at->stream++, at->slice);
            return true;
        }
    }
    return false;
}

static size_t slice_bytes(const pt_state *state) {
    size_t bytes = sizeof(slice_head);
    for (walk at = {.state = state}; next_block(&at);)
        bytes += at.cache->block_bytes;
    return bytes;
}

static size_t tokens_in(size_t slice, size_t total) {
    return pt_min(PT_KV_BLOCK, total - slice * PT_KV_BLOCK);
}

static bool write_slice(const pt_session *session, size_t slice, uint64_t *checksum, FILE *file) {
    const pt_state *state = &session->pass.state;
    size_t count = tokens_in(slice, session->text.count);
    slice_head head = {0};
    memcpy(head.tokens, session->text.items + slice * PT_KV_BLOCK, count * sizeof(pt_token));
    *checksum = XXH3_64bits_withSeed(head.tokens, sizeof head.tokens, *checksum);
    for (walk at = {.state = state, .slice = slice}; next_block(&at);) {
        // The rest of the last block may hold an earlier text, which must not get out.
        for (size_t slot = count; slot < PT_KV_BLOCK; slot++)
            pt_kv_clear(at.cache, &session->pass.kernels, at.block, slot);
        *checksum = XXH3_64bits_withSeed(at.block, at.cache->block_bytes, *checksum);
    }
    head.checksum = *checksum;
    bool written = fwrite(&head, sizeof head, 1, file) == 1;
    for (walk at = {.state = state, .slice = slice}; written && next_block(&at);)
        written = fwrite(at.block, at.cache->block_bytes, 1, file) == 1;
    return written;
}

static uint64_t snapshot_checksum(const pt_state *state, const header *start, size_t position,
                                  const void *data) {
    return XXH3_64bits_withSeed(data, pt_snapshot_bytes(state, position),
                                start->checksum + position);
}

static bool write_snapshot(const pt_pass *pass, const header *start, pt_snapshot snapshot,
                           FILE *file) {
    pt_snapshot_clean(&pass->state, &pass->kernels, snapshot);
    snapshot_head head = {snapshot_checksum(&pass->state, start, snapshot.position, snapshot.data),
                          snapshot.position};
    size_t size = pt_snapshot_bytes(&pass->state, snapshot.position);
    return fwrite(&head, sizeof head, 1, file) == 1 && fwrite(snapshot.data, 1, size, file) == size;
}

uint64_t pt_checkpoint_bytes(const pt_session *session) {
    const pt_state *state = &session->pass.state;
    size_t tokens = session->text.count;
    uint64_t bytes = sizeof(header) + pt_divide_up(tokens, PT_KV_BLOCK) * slice_bytes(state);
    for (size_t i = 0; i < state->snapshot_count; i++)
        bytes += sizeof(snapshot_head) + pt_snapshot_bytes(state, state->snapshots[i].position);
    return bytes + sizeof(snapshot_head) + pt_snapshot_bytes(state, tokens);
}

bool pt_checkpoint_save(pt_session *session, uint64_t model_key, FILE *stream,
                        const pt_progress *progress, pt_error *error) {
    pt_state *state = &session->pass.state;
    // A provisional snapshot is a few tokens from the end, and serves for it.
    if (!state->last_is_provisional)
        pt_state_mark(state, session->text.count, false);
    header start = {model_key, layout_of(session), session->text.count, 0};
    uint64_t checksum = start.checksum = checksum_of(&start);
    bool written = fwrite(&start, sizeof start, 1, stream) == 1;
    size_t slices = pt_divide_up(start.tokens, PT_KV_BLOCK);
    size_t pieces = slices + state->snapshot_count;
    for (size_t piece = 0; written && piece < pieces; piece++) {
        if (!pt_progress_report(progress, "saving the state", (double)piece / (double)pieces,
                                error))
            return false;
        written = piece < slices ? write_slice(session, piece, &checksum, stream)
                                 : write_snapshot(&session->pass, &start,
                                                  state->snapshots[piece - slices], stream);
    }
    return written || PT_FAIL_ERRNO(error, "cannot save the state");
}

typedef struct contents {
    header start;
    const char *slices;
    struct {
        snapshot_head head;
        const char *data;
    } snapshots[PT_SNAPSHOTS];
    size_t snapshot_count;
} contents;

// False unless the slices and the snapshots fill the bytes exactly.
static bool find_pieces(const pt_state *state, pt_span bytes, contents *found) {
    if (found->start.tokens > PT_MAX_CONTEXT)
        return false;
    found->slices = bytes.data + sizeof(header);
    size_t at =
        sizeof(header) + pt_divide_up(found->start.tokens, PT_KV_BLOCK) * slice_bytes(state);
    size_t room = pt_state_needs_snapshots(state) ? PT_SNAPSHOTS : 0;
    for (size_t last = 0;
         at + sizeof(snapshot_head) <= bytes.size && found->snapshot_count < room;) {
        snapshot_head head;
        memcpy(&head, bytes.data + at, sizeof head);
        if (head.position <= last || head.position > found->start.tokens)
            return false;
        last = head.position;
        found->snapshots[found->snapshot_count].head = head;
        found->snapshots[found->snapshot_count++].data = bytes.data + at + sizeof head;
        at += sizeof head + pt_snapshot_bytes(state, head.position);
    }
    return at == bytes.size;
}

static bool read_contents(const pt_session *session, uint64_t model_key, pt_span bytes,
                          contents *found, pt_error *error) {
    *found = (contents){0};
    header *start = &found->start;
    if (bytes.size < sizeof *start)
        return PT_FAIL(error, "the saved state is damaged: it has only %zu bytes", bytes.size);
    memcpy(start, bytes.data, sizeof *start);
    if (start->checksum != checksum_of(start))
        return PT_FAIL(error, "the saved state is damaged: its header's checksum is wrong");
    if (start->model_key != model_key)
        return PT_FAIL(error, "the saved state is another model's");
    if (start->layout != layout_of(session))
        return PT_FAIL(error, "the saved state is for another kind of KV cache");
    return find_pieces(&session->pass.state, bytes, found) ||
           PT_FAIL(error, "the saved state is damaged: its size is wrong");
}

static bool check_pieces(const pt_state *state, const contents *found, size_t tokens) {
    uint64_t checksum = found->start.checksum;
    const char *next = found->slices;
    for (size_t slice = 0; slice * PT_KV_BLOCK < tokens; slice++) {
        slice_head head;
        memcpy(&head, next, sizeof head);
        next += sizeof head;
        checksum = XXH3_64bits_withSeed(head.tokens, sizeof head.tokens, checksum);
        for (walk at = {.state = state, .slice = slice}; next_block(&at);
             next += at.cache->block_bytes)
            checksum = XXH3_64bits_withSeed(next, at.cache->block_bytes, checksum);
        if (checksum != head.checksum)
            return false;
    }
    for (size_t i = 0; i < found->snapshot_count; i++) {
        snapshot_head head = found->snapshots[i].head;
        if (head.checksum !=
            snapshot_checksum(state, &found->start, head.position, found->snapshots[i].data))
            return false;
    }
    return true;
}

// Keeps the snapshots within `tokens`, and returns the position of the last.
static size_t keep_snapshots(contents *found, size_t tokens) {
    size_t *count = &found->snapshot_count;
    while (*count && found->snapshots[*count - 1].head.position > tokens)
        --*count;
    return *count ? found->snapshots[*count - 1].head.position : 0;
}

// How much of the checkpoint's first `tokens` the session could use without it.
static size_t held_already(const pt_session *session, const contents *found, size_t tokens) {
    size_t stride = slice_bytes(&session->pass.state);
    size_t shared = 0;
    while (shared < pt_min(tokens, session->text.count) &&
           memcmp(&session->text.items[shared],
                  found->slices + shared / PT_KV_BLOCK * stride + offsetof(slice_head, tokens) +
                      shared % PT_KV_BLOCK * sizeof(pt_token),
                  sizeof(pt_token)) == 0)
        shared++;
    return pt_state_reach(&session->pass.state, shared);
}

static void take_up(pt_session *session, const contents *found, size_t tokens) {
    pt_state *state = &session->pass.state;
    pt_state_rewind(state, 0);
    const char *next = found->slices;
    for (size_t slice = 0; slice * PT_KV_BLOCK < tokens; slice++) {
        memcpy(session->text.items + slice * PT_KV_BLOCK, next + offsetof(slice_head, tokens),
               tokens_in(slice, tokens) * sizeof(pt_token));
        next += sizeof(slice_head);
        for (walk at = {.state = state, .slice = slice}; next_block(&at);
             next += at.cache->block_bytes)
            memcpy(at.block, next, at.cache->block_bytes);
    }
    for (size_t i = 0; i < found->snapshot_count; i++)
        pt_state_adopt(state, found->snapshots[i].head.position, found->snapshots[i].data);
    session->text.count = pt_state_rewind(state, tokens);
}

bool pt_checkpoint_restore(pt_session *session, uint64_t model_key, pt_span state, size_t wanted,
                           pt_error *error) {
    contents found;
    if (!read_contents(session, model_key, state, &found, error))
        return false;
    size_t tokens = pt_min(found.start.tokens, wanted);
    if (tokens > session->config.context)
        return PT_FAIL(error, "the saved state has %zu tokens, more than the context of %zu",
                       tokens, session->config.context);
    if (pt_state_needs_snapshots(&session->pass.state)) {
        size_t held = held_already(session, &found, tokens);
        tokens = keep_snapshots(&found, tokens);
        if (tokens <= held)
            return true;
    }
    if (!check_pieces(&session->pass.state, &found, tokens))
        return PT_FAIL(error, "the saved state is damaged: a checksum is wrong");
    take_up(session, &found, tokens);
    return true;
}
