#include "gguf/reader.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "gguf/metadata.h"

enum {
    MAX_KEYS = 1 << 16,
    MAX_TENSORS = 1 << 16,
    MIN_ALIGNMENT = 8,
    MAX_ALIGNMENT = 1 << 20,
};
#define MAX_TENSOR_VALUES (UINT64_C(1) << 40)

typedef struct tensor_entry {
    pt_tensor tensor;
    uint64_t offset; // From the start of the tensor data.
    char name[PT_GGUF_NAME_SIZE];
} tensor_entry;

struct pt_gguf {
    pt_path path;
    pt_mapping mapping;
    pt_metadata metadata;
    bool any_type;
    size_t tensor_count;
    tensor_entry *entries;     // In the file's order.
    const pt_tensor **by_name; // Sorted.
};

static bool read_counts(pt_gguf *file, pt_cursor *cursor, size_t *key_count, pt_error *error) {
    if (!pt_span_is(pt_cursor_take(cursor, 4), PT_GGUF_MAGIC))
        return PT_FAIL(error, "not a GGUF file: %s",
                       file->mapping.size ? "it does not start with \"GGUF\"" : "it is empty");
    uint32_t version = (uint32_t)pt_cursor_number(cursor, 4);
    uint64_t tensors = pt_cursor_number(cursor, 8);
    uint64_t keys = pt_cursor_number(cursor, 8);
    if (!pt_cursor_check(cursor, error))
        return false;
    if (version == __builtin_bswap32(PT_GGUF_VERSION))
        return PT_FAIL(error, "big-endian GGUF files are not supported");
    if (version != 2 && version != PT_GGUF_VERSION)
        return PT_FAIL(error, "GGUF version %" PRIu32 " is not supported, only 2 and 3", version);
    if (tensors > MAX_TENSORS)
        return PT_FAIL(error, "it has %" PRIu64 " tensors; the limit is %d", tensors, MAX_TENSORS);
    if (keys > MAX_KEYS)
        return PT_FAIL(error, "it has %" PRIu64 " keys; the limit is %d", keys, MAX_KEYS);
    file->tensor_count = tensors;
    *key_count = keys;
    return true;
}

static bool read_shape(pt_tensor *tensor, pt_cursor *cursor, size_t *values, pt_error *error) {
    uint64_t dimensions = pt_cursor_number(cursor, 4);
    if (dimensions > PT_COUNT(tensor->shape))
        return PT_FAIL(error, "the tensor %s has %" PRIu64 " dimensions; the limit is 4",
                       tensor->name, dimensions);
    *values = 1;
    for (size_t i = 0; i < PT_COUNT(tensor->shape); i++) {
        uint64_t length = i < dimensions ? pt_cursor_number(cursor, 8) : 1;
        if (!pt_cursor_check(cursor, error))
            return false;
        if (length == 0 || length > MAX_TENSOR_VALUES / *values)
            return PT_FAIL(error,
                           "the tensor %s has a dimension of %" PRIu64
                           "; it must hold from 1 to 2^40 values",
                           tensor->name, length);
        tensor->shape[i] = length;
        *values *= length;
    }
    return true;
}

static bool set_size(pt_tensor *tensor, size_t values, pt_error *error) {
    uint32_t number = tensor->type;
    const char *name = pt_type_name(tensor->type);
    if (!name)
        return PT_REFUSE(error, PT_CAUSE_UNSUPPORTED, "the tensor %s has the unknown type %" PRIu32,
                         tensor->name, number);
    if (!pt_type_is_supported(number))
        return PT_REFUSE(error, PT_CAUSE_UNSUPPORTED,
                         "the tensor %s has the type %s, which is not supported", tensor->name,
                         name);
    size_t block = pt_type_block_values(tensor->type);
    if (tensor->shape[0] % block != 0)
        return PT_FAIL(error, "the tensor %s has rows of %zu values; %s needs a multiple of %zu",
                       tensor->name, tensor->shape[0], name, block);
    tensor->size = pt_type_bytes(tensor->type, values);
    return true;
}

static bool read_entry(tensor_entry *entry, pt_cursor *cursor, bool any_type, pt_error *error) {
    pt_span name = pt_cursor_string(cursor);
    if (name.size >= sizeof entry->name || memchr(name.data, '\0', name.size))
        return PT_FAIL(error, "the tensor name %.*s must be under %zu bytes, with no NUL",
                       PT_SPAN_ARGUMENTS(name), sizeof entry->name);
    entry->tensor.name = memcpy(entry->name, name.data, name.size);
    size_t values;
    if (!read_shape(&entry->tensor, cursor, &values, error))
        return false;
    entry->tensor.type = (pt_tensor_type)pt_cursor_number(cursor, 4);
    entry->offset = pt_cursor_number(cursor, 8);
    bool sized_later = any_type && !pt_type_is_supported(entry->tensor.type);
    return pt_cursor_check(cursor, error) &&
           (sized_later || set_size(&entry->tensor, values, error));
}

static int compare_tensors(const void *left, const void *right) {
    return strcmp((*(const pt_tensor *const *)left)->name,
                  (*(const pt_tensor *const *)right)->name);
}

static bool read_entries(pt_gguf *file, pt_cursor *cursor, pt_error *error) {
    size_t count = file->tensor_count;
    file->entries = pt_allocate(count, sizeof *file->entries, error);
    file->by_name = (const pt_tensor **)pt_allocate(count, sizeof *file->by_name, error);
    if (!file->entries || !file->by_name)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!read_entry(&file->entries[i], cursor, file->any_type, error))
            return false;
        file->by_name[i] = &file->entries[i].tensor;
    }
    qsort((void *)file->by_name, count, sizeof *file->by_name, compare_tensors);
    for (size_t i = 1; i < count; i++)
        if (strcmp(file->by_name[i - 1]->name, file->by_name[i]->name) == 0)
            return PT_FAIL(error, "the tensor %s appears twice", file->by_name[i]->name);
    return true;
}

// Tensors must lie in the order of their entries, as llama.cpp demands, so none can overlap.
static bool place_tensors(pt_gguf *file, size_t header_size, size_t alignment, pt_error *error) {
    if (alignment < MIN_ALIGNMENT || alignment > MAX_ALIGNMENT || (alignment & (alignment - 1)))
        return PT_FAIL(error, "general.alignment is %zu; it must be a power of two from %d to %d",
                       alignment, MIN_ALIGNMENT, MAX_ALIGNMENT);
    size_t start = pt_min(pt_round_up(header_size, alignment), file->mapping.size);
    size_t room = file->mapping.size - start;
    size_t end = 0;
    for (size_t i = 0; i < file->tensor_count; i++) {
        pt_tensor *tensor = &file->entries[i].tensor;
        uint64_t offset = file->entries[i].offset;
        if (offset % alignment != 0)
            return PT_FAIL(error, "the tensor %s is at offset %" PRIu64 ", not a multiple of %zu",
                           tensor->name, offset, alignment);
        if (offset < end)
            return PT_FAIL(error, "the tensor %s starts before the previous one ends",
                           tensor->name);
        uint64_t next = i + 1 < file->tensor_count ? file->entries[i + 1].offset : room;
        if (tensor->size == 0)
            tensor->size = next > offset ? next - offset : 1;
        if (offset > room || tensor->size > room - offset)
            return PT_FAIL(error,
                           "the file is truncated: its %zu bytes end before the tensor %s does",
                           file->mapping.size, tensor->name);
        tensor->data = file->mapping.data + start + offset;
        end = offset + tensor->size;
    }
    return true;
}

static bool check_whole(uint32_t parts, pt_error *error) {
    return parts <= 1 || PT_FAIL(error,
                                 "it is one of %" PRIu32 " parts of a split model; join them "
                                 "first with llama-gguf-split --merge",
                                 parts);
}

static bool fail_in(const pt_gguf *file, pt_error *error) {
    pt_error_prefix(error, "%s", file->path.text);
    return false;
}

static bool read_header(pt_gguf *file, pt_error *error) {
    pt_cursor cursor = {.next = file->mapping.data, .left = file->mapping.size};
    size_t key_count;
    if (!read_counts(file, &cursor, &key_count, error) ||
        !pt_metadata_read(&file->metadata, &cursor, key_count, error))
        return fail_in(file, error);
    uint32_t parts = 1;
    uint32_t alignment = PT_GGUF_ALIGNMENT;
    if (!pt_gguf_get_u32(file, "split.count", PT_OPTIONAL, &parts, error) ||
        !pt_gguf_get_u32(file, "general.alignment", PT_OPTIONAL, &alignment, error))
        return false;
    if (!check_whole(parts, error) || !read_entries(file, &cursor, error) ||
        !place_tensors(file, file->mapping.size - cursor.left, alignment, error))
        return fail_in(file, error);
    return true;
}

static pt_gguf *open_file(const char *path, bool any_type, pt_error *error) {
    pt_gguf *file = pt_allocate(1, sizeof *file, error);
    if (!file)
        return NULL;
    file->any_type = any_type;
    if (pt_path_format(&file->path, error, "%s", path) &&
        pt_map_file(&file->mapping, path, error) && read_header(file, error))
        return file;
    pt_gguf_close(file);
    return NULL;
}

pt_gguf *pt_gguf_open(const char *path, pt_error *error) {
    return open_file(path, false, error);
}

pt_gguf *pt_gguf_open_any_type(const char *path, pt_error *error) {
    return open_file(path, true, error);
}

void pt_gguf_close(pt_gguf *file) {
    if (!file)
        return;
    free((void *)file->by_name);
    free(file->entries);
    free(file->metadata.keys);
    pt_unmap_file(&file->mapping);
    free(file);
}

const char *pt_gguf_path(const pt_gguf *file) {
    return file->path.text;
}

const pt_mapping *pt_gguf_mapping(const pt_gguf *file) {
    return &file->mapping;
}

const pt_metadata *pt_gguf_metadata(const pt_gguf *file) {
    return &file->metadata;
}

size_t pt_gguf_tensor_count(const pt_gguf *file) {
    return file->tensor_count;
}

const pt_tensor *pt_gguf_tensor_at(const pt_gguf *file, size_t index) {
    return &file->entries[index].tensor;
}

const pt_tensor *pt_gguf_find_tensor(const pt_gguf *file, const char *name) {
    const pt_tensor *wanted = &(pt_tensor){.name = name};
    const pt_tensor *const *found = (const pt_tensor *const *)bsearch(
        (const void *)&wanted, (const void *)file->by_name, file->tensor_count,
        sizeof *file->by_name, compare_tensors);
    return found ? *found : NULL;
}
