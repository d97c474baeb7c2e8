// A checkpoint is a header, the tokens, and the file that the server writes for its slot. The
// server checks little of that file, so only one that we know to be its own ever reaches it.
#include <unistd.h>
#include <xxhash.h>

#include "engine/common.h"
#include "engine/llamacpp/session.h"

#define SLOT_FILE "slot.bin"

enum { STATE_VERSION = 0x6c6c0001 };

typedef struct header {
    uint64_t model_key;
    uint64_t layout;
    uint64_t tokens;
    uint64_t checksum; // Of the fields above, the tokens and the file.
} header;

static header header_for(const pt_llama_session *session, pt_span tokens, pt_span slot) {
    const pt_config *config = &session->config;
    const char *version = session->build.version;
    header start = {pt_model_file_key(session->file, STATE_VERSION),
                    XXH3_64bits_withSeed(version, strlen(version),
                                         2 * config->kv_type + config->backend.flash_attention),
                    tokens.size / sizeof(pt_token), 0};
    uint64_t checksum = XXH3_64bits(&start, sizeof start);
    checksum = XXH3_64bits_withSeed(tokens.data, tokens.size, checksum);
    start.checksum = XXH3_64bits_withSeed(slot.data, slot.size, checksum);
    return start;
}

static bool act_on_slot(pt_llama_session *session, const char *path, const pt_progress *progress,
                        pt_error *error) {
    pt_llama_request request = {.path = path,
                                .body = json_pack("{ss}", "filename", SLOT_FILE),
                                .patience = session->stall_seconds};
    return pt_llama_server_send(&session->server, &request, progress, error);
}

static bool write_all(FILE *stream, pt_span bytes) {
    return bytes.size == 0 || fwrite(bytes.data, bytes.size, 1, stream) == 1;
}

bool pt_llama_save_state(pt_engine *engine, FILE *stream, const pt_progress *progress,
                         pt_error *error) {
    pt_llama_session *session = pt_llama_session_of(engine);
    pt_span tokens = {(const char *)session->text.items, session->text.count * sizeof(pt_token)};
    pt_path path;
    if (!pt_path_format(&path, error, "%s/" SLOT_FILE, session->server.folder.text))
        return false;
    pt_mapping file = {0};
    bool saved =
        tokens.size == 0 || (act_on_slot(session, "/slots/0?action=save",
                                         PT_SUBTASK(progress, "saving the state", 0), error) &&
                             pt_map_file(&file, path.text, error));
    unlink(path.text);
    if (saved) {
        pt_span slot = {(const char *)file.data, file.size};
        header start = header_for(session, tokens, slot);
        saved = (write_all(stream, (pt_span){(const char *)&start, sizeof start}) &&
                 write_all(stream, tokens) && write_all(stream, slot)) ||
                PT_FAIL_ERRNO(error, "cannot save the state");
    }
    pt_unmap_file(&file);
    return saved;
}

static bool split(const pt_llama_session *session, pt_span state, pt_span *tokens, pt_span *slot,
                  pt_error *error) {
    header found;
    if (state.size < sizeof found)
        return PT_FAIL(error, "the saved state is damaged: it has only %zu bytes", state.size);
    memcpy(&found, state.data, sizeof found);
    size_t left = state.size - sizeof found;
    if (found.tokens > left / sizeof(pt_token))
        return PT_FAIL(error, "the saved state is damaged: its size is wrong");
    *tokens = (pt_span){state.data + sizeof found, found.tokens * sizeof(pt_token)};
    *slot = (pt_span){tokens->data + tokens->size, left - tokens->size};
    header own = header_for(session, *tokens, *slot);
    if (found.model_key != own.model_key)
        return PT_FAIL(error, "the saved state is another model's, or another engine's");
    if (found.layout != own.layout)
        return PT_FAIL(error, "the saved state is for another build or kind of KV cache");
    if (found.checksum != own.checksum)
        return PT_FAIL(error, "the saved state is damaged: its checksum is wrong");
    return found.tokens <= session->config.context ||
           PT_FAIL(error, "the saved state has %zu tokens, more than the context of %zu",
                   (size_t)found.tokens, session->config.context);
}

static bool restore_slot(pt_llama_session *session, pt_span slot, pt_error *error) {
    pt_path path;
    if (!pt_path_format(&path, error, "%s/" SLOT_FILE, session->server.folder.text))
        return false;
    FILE *file = fopen(path.text, "wbe");
    bool written = file && write_all(file, slot);
    written = file && fclose(file) == 0 && written;
    bool restored = (written || PT_FAIL_ERRNO(error, "cannot write %s", path.text)) &&
                    act_on_slot(session, "/slots/0?action=restore", NULL, error);
    unlink(path.text);
    return restored;
}

// The slot's file cannot be cut, so all of it is taken up.
bool pt_llama_restore_state(pt_engine *engine, pt_span state, size_t wanted, pt_error *error) {
    (void)wanted;
    pt_llama_session *session = pt_llama_session_of(engine);
    pt_span tokens;
    pt_span slot;
    if (!split(session, state, &tokens, &slot, error))
        return false;
    session->text.count = 0;
    if (tokens.size && !restore_slot(session, slot, error))
        return false;
    memcpy(session->text.items, tokens.data, tokens.size);
    session->slot_size = session->text.count = tokens.size / sizeof(pt_token);
    return true;
}
