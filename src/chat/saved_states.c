// A file is a header, the text's tokens, and the engine's checkpoint. Its name is the model's
// identity, a hash of the settings and a hash of the tokens.
#include "chat/saved_states.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/cache_folder.h"
#include "base/numbers.h"
#include "engine/llamacpp/llamacpp.h"

#define TOOLS_SUFFIX ".tools" PT_STATE_SUFFIX
#define PLAIN_SUFFIX ".plain" PT_STATE_SUFFIX
#define CLEARED_MARK "cleared"

enum {
    FORMAT_VERSION = 1,
    FEWEST_TOKENS = 32, // That are worth a file, or the opening of one.
    // A file is written whole, so a text is saved again only when this part of it is new, and a
    // token for each so many bytes. That bounds the wear of a growing chat on the disk.
    NEW_PART = 8,
    BYTES_PER_NEW_TOKEN = 1 << 20,
    RESTORED_PER_READ = 64, // Tokens that restore in the time that one takes to read, at the least.
};

typedef struct header {
    uint64_t version;
    uint64_t tokens;
} header;

typedef struct state_file {
    pt_mapping mapping;
    pt_tokens text;
    pt_span checkpoint;
} state_file;

static pt_cache_folder folder_of(const pt_folders *folders, const char *suffix) {
    return (pt_cache_folder){folders->states.text, suffix, .total = 1ULL << 30, .files = 32,
                             .reserve = 1ULL << 30};
}

static bool name_starts_with(const pt_path *path, const char *start) {
    return strncmp(pt_last_part(path->text), start, strlen(start)) == 0;
}

static bool open_file(state_file *file, const char *path) {
    if (!pt_map_file(&file->mapping, path, &(pt_error){0}))
        return false;
    const header *start = (const header *)file->mapping.data;
    size_t size = file->mapping.size;
    if (size < sizeof *start || start->version != FORMAT_VERSION ||
        start->tokens > (size - sizeof *start) / sizeof(pt_token)) {
        pt_unmap_file(&file->mapping);
        unlink(path);
        return false;
    }
    file->text = (pt_tokens){(pt_token *)(start + 1), start->tokens};
    file->checkpoint = (pt_span){(const char *)(file->text.items + start->tokens),
                                 size - sizeof *start - start->tokens * sizeof(pt_token)};
    return true;
}

// Finds the file that shares most with `text`, and of those the one used last.
typedef struct search {
    const char *key;
    pt_tokens text;
    const char *successor; // NULL, or the file of `text`, which replaces those that add little.
    size_t shared;
    struct timespec used;
    pt_path path; // Empty for none.
} search;

static void consider(void *context, const pt_path *path, const struct stat *status) {
    search *best = context;
    state_file file;
    if (!name_starts_with(path, best->key) || !open_file(&file, path->text))
        return;
    size_t shared = pt_tokens_shared(file.text, best->text);
    if (best->successor && strcmp(path->text, best->successor) != 0 &&
        file.text.count - shared < pt_min(FEWEST_TOKENS, shared))
        unlink(path->text);
    if (shared > best->shared ||
        (shared == best->shared && pt_is_earlier(best->used, status->st_mtim))) {
        best->shared = shared;
        best->used = status->st_mtim;
        best->path = *path;
    }
    pt_unmap_file(&file.mapping);
}

static search look_for(const pt_saved_states *states, pt_tokens text, const char *successor) {
    search best = {.key = states->key, .text = text, .successor = successor};
    pt_cache_folder_visit(folder_of(&states->setup->folders, PT_STATE_SUFFIX), consider, &best);
    return best;
}

static struct timespec last_cleared(const pt_folders *folders) {
    pt_path mark;
    struct stat status = {0};
    if (pt_path_format(&mark, &(pt_error){0}, "%s/" CLEARED_MARK, folders->states.text))
        stat(mark.text, &status);
    return status.st_mtim;
}

static uint64_t hash_of(pt_tokens text) {
    return XXH3_64bits(text.items, text.count * sizeof(pt_token));
}

static bool is_cleared(const pt_saved_states *states) {
    return pt_is_earlier(states->cleared, last_cleared(&states->setup->folders)) ||
           hash_of(pt_engine_text(states->engine)) == states->cleared_text;
}

static void save(const pt_saved_states *states, const pt_progress *progress) {
    pt_tokens text = pt_engine_text(states->engine);
    pt_cache_folder folder =
        folder_of(&states->setup->folders, states->has_tools ? TOOLS_SUFFIX : PLAIN_SUFFIX);
    uint64_t size = pt_engine_state_bytes(states->engine, &states->setup->config);
    size_t text_bytes = text.count * sizeof(pt_token);

    pt_error error;
    pt_path path;
    pt_new_file file;
    if (is_cleared(states) || size > folder.total || !pt_cache_folder_make_room(folder, size) ||
        !pt_path_format(&path, &error, "%s/%s%016" PRIx64 "%s", folder.path, states->key,
                        hash_of(text), folder.suffix) ||
        !pt_new_file_open(&file, path.text, &error))
        return;
    if (pt_new_file_write(&file, &(header){FORMAT_VERSION, text.count}, sizeof(header), &error) &&
        pt_new_file_write(&file, text.items, text_bytes, &error) &&
        pt_engine_save_state(states->engine, file.stream, progress, &error) &&
        !is_cleared(states) && pt_new_file_commit_unsynced(&file, &error))
        look_for(states, text, path.text);
    pt_new_file_discard(&file);
}

static void restore(const pt_saved_states *states, const pt_path *path, size_t wanted) {
    state_file file;
    if (!open_file(&file, path->text))
        return;
    if (pt_engine_restore_state(states->engine, file.checkpoint, wanted, &(pt_error){0}))
        pt_cache_folder_note_use(folder_of(&states->setup->folders, PT_STATE_SUFFIX), path->text);
    else
        unlink(path->text);
    pt_unmap_file(&file.mapping);
}

static size_t worth_saving(const pt_saved_states *states) {
    uint64_t bytes = pt_engine_state_bytes(states->engine, &states->setup->config);
    return pt_max(pt_max(FEWEST_TOKENS, pt_engine_text(states->engine).count / NEW_PART),
                  bytes / BYTES_PER_NEW_TOKEN);
}

void pt_saved_states_keep(pt_saved_states *states, bool closing, const pt_progress *progress) {
    if (!states->engine)
        return;
    pt_tokens text = pt_engine_text(states->engine);
    size_t enough = closing ? FEWEST_TOKENS : worth_saving(states);
    if (text.count >= enough && text.count - look_for(states, text, NULL).shared >= enough)
        save(states, progress);
}

void pt_saved_states_turn_to(pt_saved_states *states, pt_tokens prompt, bool has_tools,
                             const pt_progress *progress) {
    if (!states->engine)
        return;
    pt_tokens text = pt_engine_text(states->engine);
    if (text.count - pt_tokens_shared(text, prompt) >= worth_saving(states))
        pt_saved_states_keep(states, false, progress);
    states->has_tools = has_tools;
    struct timespec cleared = last_cleared(&states->setup->folders);
    if (pt_is_earlier(states->cleared, cleared))
        states->cleared_text = hash_of(text);
    states->cleared = cleared;
    size_t held = pt_engine_reusable(states->engine, prompt);
    if (prompt.count < held + FEWEST_TOKENS / 2)
        return;
    search best = look_for(states, prompt, NULL);
    if (best.shared >= held + pt_max(FEWEST_TOKENS / 2, best.shared / RESTORED_PER_READ))
        restore(states, &best.path, best.shared);
}

void pt_saved_states_resume(pt_saved_states *states) {
    if (!states->engine || pt_engine_text(states->engine).count > 0)
        return;
    search last = look_for(states, (pt_tokens){0}, NULL);
    if (last.path.text[0])
        restore(states, &last.path, states->setup->config.context);
}

static void remove_if_outdated(void *context, const pt_path *path, const struct stat *status) {
    (void)status;
    const pt_saved_states *states = context;
    if (name_starts_with(path, states->setup->model.identity) &&
        !name_starts_with(path, states->key))
        unlink(path->text);
}

pt_saved_states pt_saved_states_open(pt_engine *engine, const pt_setup *setup) {
    pt_saved_states states = {engine, setup, .cleared = last_cleared(&setup->folders)};
    // Auto follows the free memory from run to run, which is no change by the user.
    const pt_config *config = &setup->config;
    const uint64_t settings[] = {setup->auto_context ? 0 : config->context, config->kv_type,
                                 config->backend.flash_attention,
                                 XXH3_64bits(config->backend.build, strlen(config->backend.build))};
    snprintf(states.key, sizeof states.key, "%s-%016" PRIx64 "-", setup->model.identity,
             XXH3_64bits(settings, sizeof settings));
    pt_cache_folder_visit(folder_of(&setup->folders, PT_STATE_SUFFIX), remove_if_outdated, &states);
    return states;
}

static void remove_file(void *error, const pt_path *path, const struct stat *status) {
    (void)status;
    if (unlink(path->text) != 0 && errno != ENOENT)
        pt_error_set_errno(error, "cannot remove %s", path->text);
}

bool pt_saved_states_clear(pt_error *error) {
    pt_folders folders;
    pt_path path;
    pt_new_file mark;
    if (!pt_folders_find(&folders, error) || !pt_make_folders(folders.states.text, error) ||
        !pt_path_format(&path, error, "%s/" CLEARED_MARK, folders.states.text) ||
        !pt_new_file_open(&mark, path.text, error) || !pt_new_file_commit_unsynced(&mark, error))
        return false;
    *error = (pt_error){0};
    pt_remove_abandoned_drafts(folders.states.text, PT_STATE_SUFFIX);
    pt_llamacpp_remove_abandoned(folders.states.text);
    pt_cache_folder_visit(folder_of(&folders, PT_STATE_SUFFIX), remove_file, error);
    return !error->message[0];
}
