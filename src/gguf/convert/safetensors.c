#include "gguf/convert/safetensors.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "gguf/cursor.h"

enum { MAX_SHARDS = 1024, MAX_HEADER_BYTES = 16 << 20 };

static const char single_name[] = "model.safetensors";
static const char index_name[] = "model.safetensors.index.json";

typedef struct shard {
    char name[NAME_MAX + 1];
    pt_mapping mapping;
    pt_cursor data;
    json_t *header; // The tensors not yet taken.
} shard;

struct pt_checkpoint {
    size_t count;
    shard shards[MAX_SHARDS];
};

static const char *after(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0 ? text + strlen(start) : NULL;
}

// The towers for images and sound, and the block that guesses the token after next.
static bool is_other_part(const char *name) {
    static const char *const parts[] = {"__metadata__",           "visual.",       "vision_tower.",
                                        "audio_tower.",           "embed_vision.", "embed_audio.",
                                        "multi_modal_projector.", "mtp."};
    const char *inner = after(name, "model.");
    for (size_t i = 0; i < PT_COUNT(parts); i++)
        if (after(inner ? inner : name, parts[i]))
            return true;
    return false;
}

// Names the tensors as a model of text alone does.
static bool keep_language_model(shard *file, pt_error *error) {
    json_t *kept = json_object();
    bool stored = kept != NULL;
    const char *name;
    json_t *entry;
    json_object_foreach(file->header, name, entry) {
        const char *inside = after(name, "model.language_model.");
        const char *outside = after(name, "language_model.");
        char plain[256];
        snprintf(plain, sizeof plain, "%s%s", inside ? "model." : "",
                 inside    ? inside
                 : outside ? outside
                           : name);
        stored =
            stored && (is_other_part(name) || json_object_set_nocheck(kept, plain, entry) == 0);
    }
    json_decref(file->header);
    file->header = kept;
    return stored || PT_FAIL(error, "out of memory for the header of %s", file->name);
}

static bool read_header(shard *file, pt_error *error) {
    file->data = (pt_cursor){.next = file->mapping.data, .left = file->mapping.size};
    pt_span start = pt_cursor_take(&(pt_cursor){file->data.next, file->data.left, false}, 15);
    if (pt_span_is(start, "version https:/"))
        return PT_FAIL(error, "%s is a Git LFS pointer, not the weights: run git lfs pull",
                       file->name);
    pt_span header = pt_cursor_string(&file->data);
    if (file->data.overran)
        return PT_FAIL(error, "%s is truncated, or not a safetensors file", file->name);
    if (header.size > MAX_HEADER_BYTES)
        return PT_FAIL(error, "%s has a header of %zu bytes; the limit is %d", file->name,
                       header.size, MAX_HEADER_BYTES);
    file->header = pt_json_parse_object(header, file->name, error);
    return file->header && keep_language_model(file, error);
}

static bool add_shard(pt_checkpoint *checkpoint, const char *folder, pt_span name,
                      pt_error *error) {
    for (size_t i = 0; i < checkpoint->count; i++)
        if (pt_span_is(name, checkpoint->shards[i].name))
            return true;
    if (name.size == 0 || name.size > NAME_MAX || memchr(name.data, '/', name.size))
        return PT_FAIL(error, "%s names \"%.*s\", which is not a file of its folder", index_name,
                       PT_SPAN_ARGUMENTS(name));
    if (checkpoint->count == MAX_SHARDS)
        return PT_FAIL(error, "%s names more than the limit of %d files", index_name, MAX_SHARDS);
    shard *file = &checkpoint->shards[checkpoint->count++];
    memcpy(file->name, name.data, name.size);
    pt_path path;
    return pt_path_format(&path, error, "%s/%s", folder, file->name) &&
           pt_map_file(&file->mapping, path.text, error) && read_header(file, error);
}

static bool add_shards(pt_checkpoint *checkpoint, const char *folder, pt_error *error) {
    if (pt_folder_has(folder, single_name))
        return add_shard(checkpoint, folder, pt_span_of(single_name), error);
    if (!pt_folder_has(folder, index_name))
        return PT_FAIL(error, "%s has neither %s nor %s", folder, single_name, index_name);
    json_t *index = pt_folder_read_json(folder, index_name, error);
    json_t *places = json_object_get(index, "weight_map");
    bool added = index != NULL;
    const char *tensor;
    json_t *name;
    json_object_foreach(places, tensor, name) {
        added = added && add_shard(checkpoint, folder, pt_json_span(name), error);
    }
    json_decref(index);
    return added;
}

pt_checkpoint *pt_checkpoint_open(const char *folder, pt_error *error) {
    pt_checkpoint *checkpoint = pt_allocate(1, sizeof *checkpoint, error);
    if (checkpoint && add_shards(checkpoint, folder, error))
        return checkpoint;
    pt_checkpoint_close(checkpoint);
    return NULL;
}

void pt_checkpoint_close(pt_checkpoint *checkpoint) {
    for (size_t i = 0; checkpoint && i < checkpoint->count; i++) {
        json_decref(checkpoint->shards[i].header);
        pt_unmap_file(&checkpoint->shards[i].mapping);
    }
    free(checkpoint);
}

static const shard *find_shard(const pt_checkpoint *checkpoint, const char *name) {
    for (size_t i = 0; i < checkpoint->count; i++)
        if (json_object_get(checkpoint->shards[i].header, name))
            return &checkpoint->shards[i];
    return NULL;
}

bool pt_checkpoint_has(const pt_checkpoint *checkpoint, const char *name) {
    return find_shard(checkpoint, name) != NULL;
}

static bool read_type(const json_t *entry, pt_tensor_type *type, pt_error *error) {
    static const pt_tensor_type types[] = {PT_TYPE_F32, PT_TYPE_F16, PT_TYPE_BF16};
    pt_span name = pt_json_span_at(entry, "dtype");
    for (size_t i = 0; i < PT_COUNT(types); i++) {
        *type = types[i];
        if (pt_span_is(name, pt_type_name(*type)))
            return true;
    }
    return PT_FAIL(error, "the type %.*s is not supported, only F32, F16 and BF16",
                   PT_SPAN_ARGUMENTS(name));
}

static bool check_shape(const json_t *entry, size_t row_length, size_t rows, pt_error *error) {
    json_t *shape = json_object_get(entry, "shape");
    size_t dimensions = json_array_size(shape);
    // A convolution has a middle dimension of 1.
    bool has_rows =
        dimensions == 2 || (dimensions == 3 && json_number_value(json_array_get(shape, 1)) == 1);
    double found_rows = has_rows ? json_number_value(json_array_get(shape, 0)) : 1;
    double found_length = json_number_value(json_array_get(shape, dimensions - 1));
    if (dimensions != 1 && !has_rows)
        return PT_FAIL(error, "it has %zu dimensions, not 1 or 2", dimensions);
    if (found_rows != (double)rows || found_length != (double)row_length)
        return PT_FAIL(error, "it is %.15g x %.15g, but config.json makes it %zu x %zu", found_rows,
                       found_length, rows, row_length);
    return true;
}

static bool find_data(const shard *file, const json_t *entry, size_t size, const uint8_t **data,
                      pt_error *error) {
    json_t *offsets = json_object_get(entry, "data_offsets");
    size_t start;
    size_t end;
    if (!pt_json_index(json_array_get(offsets, 0), INT64_MAX, &start) ||
        !pt_json_index(json_array_get(offsets, 1), INT64_MAX, &end) || end < start ||
        end - start != size)
        return PT_FAIL(error, "its data_offsets do not span its %zu bytes", size);
    if (end > file->data.left)
        return PT_FAIL(error, "the file is truncated before this tensor ends");
    *data = file->data.next + start;
    return true;
}

bool pt_checkpoint_take(pt_checkpoint *checkpoint, const char *name, size_t row_length, size_t rows,
                        pt_checkpoint_tensor *tensor, pt_error *error) {
    const shard *file = find_shard(checkpoint, name);
    if (!file)
        return PT_FAIL(error, "the weights lack the tensor %s", name);
    json_t *entry = json_object_get(file->header, name);
    tensor->file = &file->mapping;
    if (!read_type(entry, &tensor->type, error) || !check_shape(entry, row_length, rows, error) ||
        !find_data(file, entry, pt_type_bytes(tensor->type, row_length * rows), &tensor->data,
                   error)) {
        pt_error_prefix(error, "%s: %s", file->name, name);
        return false;
    }
    json_object_del(file->header, name);
    return true;
}

void pt_checkpoint_drop(pt_checkpoint *checkpoint, const char *name) {
    const shard *file = find_shard(checkpoint, name);
    if (file)
        json_object_del(file->header, name);
}

bool pt_checkpoint_check_all_taken(const pt_checkpoint *checkpoint, pt_error *error) {
    for (const shard *file = checkpoint->shards; file < checkpoint->shards + checkpoint->count;
         file++) {
        const char *name;
        json_t *entry;
        json_object_foreach(file->header, name, entry) {
            if (!strstr(name, ".rotary_emb.inv_freq")) // Old checkpoints store this constant.
                return PT_FAIL(error, "%s: the tensor %s has no place in a supported model",
                               file->name, name);
        }
    }
    return true;
}
