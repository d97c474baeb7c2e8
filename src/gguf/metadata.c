#include "gguf/metadata.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/numbers.h"

enum { MAX_ARRAY_ITEMS = 1 << 24 };

typedef enum value_kind { INTEGER, REAL, BOOLEAN, STRING } value_kind;

static const char *const kind_names[] = {"integer", "float", "boolean", "string"};

static const struct {
    value_kind kind;
    uint8_t size;
} value_types[PT_VALUE_TYPE_COUNT] = {
    [PT_VALUE_U8] = {INTEGER, 1},  [PT_VALUE_I8] = {INTEGER, 1},   [PT_VALUE_U16] = {INTEGER, 2},
    [PT_VALUE_I16] = {INTEGER, 2}, [PT_VALUE_U32] = {INTEGER, 4},  [PT_VALUE_I32] = {INTEGER, 4},
    [PT_VALUE_U64] = {INTEGER, 8}, [PT_VALUE_I64] = {INTEGER, 8},  [PT_VALUE_F32] = {REAL, 4},
    [PT_VALUE_F64] = {REAL, 8},    [PT_VALUE_BOOL] = {BOOLEAN, 1}, [PT_VALUE_STRING] = {STRING, 0},
};

static bool read_key(pt_key *key, pt_cursor *cursor, pt_error *error) {
    key->name = pt_cursor_string(cursor);
    uint64_t type = pt_cursor_number(cursor, 4);
    uint64_t count = 1;
    key->is_array = type == PT_VALUE_ARRAY;
    if (key->is_array) {
        type = pt_cursor_number(cursor, 4);
        count = pt_cursor_number(cursor, 8);
    }
    if (type == PT_VALUE_ARRAY)
        return PT_FAIL(error, "the key %.*s holds arrays inside an array, which is not supported",
                       PT_SPAN_ARGUMENTS(key->name));
    if (type >= PT_VALUE_TYPE_COUNT)
        return PT_FAIL(error, "the key %.*s has the unknown value type %" PRIu64,
                       PT_SPAN_ARGUMENTS(key->name), type);
    if (count > MAX_ARRAY_ITEMS)
        return PT_FAIL(error, "the key %.*s has %" PRIu64 " items; the limit is %d",
                       PT_SPAN_ARGUMENTS(key->name), count, MAX_ARRAY_ITEMS);
    key->type = (pt_value_type)type;
    key->count = count;
    key->values = *cursor;
    if (type == PT_VALUE_STRING)
        for (size_t i = 0; i < count && !cursor->overran; i++)
            pt_cursor_string(cursor);
    else
        pt_cursor_take(cursor, count * value_types[type].size);
    return pt_cursor_check(cursor, error);
}

static int compare_keys(const void *left, const void *right) {
    pt_span a = ((const pt_key *)left)->name;
    pt_span b = ((const pt_key *)right)->name;
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return memcmp(a.data, b.data, a.size);
}

bool pt_metadata_read(pt_metadata *metadata, pt_cursor *cursor, size_t count, pt_error *error) {
    pt_key *keys = pt_allocate(count, sizeof *keys, error);
    if (!keys)
        return false;
    *metadata = (pt_metadata){keys, count};
    for (size_t i = 0; i < count; i++)
        if (!read_key(&keys[i], cursor, error))
            return false;
    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 1; i < count; i++)
        if (compare_keys(&keys[i - 1], &keys[i]) == 0)
            return PT_FAIL(error, "the key %.*s appears twice", PT_SPAN_ARGUMENTS(keys[i].name));
    return true;
}

// Stores one item of a key, whose kind has been checked. False when it does not fit.
typedef bool item_reader(pt_cursor *cursor, pt_value_type type, void *item);

// A uint64 above INT64_MAX comes out as INT64_MAX, which fits no getter either.
static int64_t read_integer(pt_cursor *cursor, pt_value_type type) {
    uint64_t bits = pt_cursor_number(cursor, value_types[type].size);
    switch (type) {
    case PT_VALUE_I8:
        return (int8_t)bits;
    case PT_VALUE_I16:
        return (int16_t)bits;
    case PT_VALUE_I32:
        return (int32_t)bits;
    default:
        return type == PT_VALUE_U64 && bits > INT64_MAX ? INT64_MAX : (int64_t)bits;
    }
}

static bool read_u32(pt_cursor *cursor, pt_value_type type, void *item) {
    int64_t value = read_integer(cursor, type);
    *(uint32_t *)item = (uint32_t)value;
    return value >= 0 && value <= UINT32_MAX;
}

static bool read_i32(pt_cursor *cursor, pt_value_type type, void *item) {
    int64_t value = read_integer(cursor, type);
    *(int32_t *)item = (int32_t)value;
    return value >= INT32_MIN && value <= INT32_MAX;
}

static bool read_float(pt_cursor *cursor, pt_value_type type, void *item) {
    uint64_t bits = pt_cursor_number(cursor, value_types[type].size);
    double wide;
    memcpy(&wide, &bits, sizeof wide);
    *(float *)item = type == PT_VALUE_F64 ? (float)wide : pt_float_from_bits((uint32_t)bits);
    return true;
}

static bool read_bool(pt_cursor *cursor, pt_value_type type, void *item) {
    int64_t value = read_integer(cursor, type);
    *(bool *)item = value != 0;
    return value <= 1;
}

static bool read_string(pt_cursor *cursor, pt_value_type type, void *item) {
    (void)type;
    *(pt_span *)item = pt_cursor_string(cursor);
    return true;
}

typedef struct getter {
    value_kind kind;
    bool is_array;
    size_t item_size;
    item_reader *read;
    const char *range; // For the message when an item does not fit.
} getter;

static const pt_key *key_named(const pt_gguf *file, const char *name) {
    const pt_metadata *metadata = pt_gguf_metadata(file);
    pt_key wanted = {.name = pt_span_of(name)};
    return bsearch(&wanted, metadata->keys, metadata->count, sizeof wanted, compare_keys);
}

// Sets *key to NULL when an optional key is absent.
static bool find_key(const pt_gguf *file, const char *name, pt_presence presence, const getter *get,
                     const pt_key **key, pt_error *error) {
    *key = key_named(file, name);
    if (!*key)
        return presence == PT_OPTIONAL ||
               PT_FAIL(error, "%s: the key %s is missing", pt_gguf_path(file), name);
    value_kind kind = value_types[(*key)->type].kind;
    if (kind != get->kind || (*key)->is_array != get->is_array)
        return PT_FAIL(error, "%s: the key %s has the type %s%s, not %s%s", pt_gguf_path(file),
                       name, kind_names[kind], (*key)->is_array ? " array" : "",
                       kind_names[get->kind], get->is_array ? " array" : "");
    return true;
}

static bool read_items(const pt_gguf *file, const pt_key *key, const getter *get, void *items,
                       pt_error *error) {
    pt_cursor cursor = key->values;
    for (size_t i = 0; i < key->count; i++)
        if (!get->read(&cursor, key->type, (char *)items + i * get->item_size))
            return PT_FAIL(error, "%s: the key %.*s has a value outside %s", pt_gguf_path(file),
                           PT_SPAN_ARGUMENTS(key->name), get->range);
    return true;
}

static bool get_value(const pt_gguf *file, const char *name, pt_presence presence,
                      const getter *get, void *value, pt_error *error) {
    const pt_key *key;
    return find_key(file, name, presence, get, &key, error) &&
           (!key || read_items(file, key, get, value, error));
}

// `values` is the address of a pointer to the getter's items.
static bool get_array(const pt_gguf *file, const char *name, pt_presence presence,
                      const getter *get, void *values, size_t *count, pt_error *error) {
    const pt_key *key;
    if (!find_key(file, name, presence, get, &key, error))
        return false;
    if (!key)
        return true;
    void *items = pt_allocate(key->count, get->item_size, error);
    if (!items || !read_items(file, key, get, items, error)) {
        free(items);
        return false;
    }
    memcpy(values, (const void *)&items, sizeof items);
    *count = key->count;
    return true;
}

bool pt_gguf_get_u32(const pt_gguf *file, const char *key, pt_presence presence, uint32_t *value,
                     pt_error *error) {
    static const getter get = {INTEGER, false, sizeof *value, read_u32, "0 to 4294967295"};
    return get_value(file, key, presence, &get, value, error);
}

bool pt_gguf_get_float(const pt_gguf *file, const char *key, pt_presence presence, float *value,
                       pt_error *error) {
    static const getter get = {REAL, false, sizeof *value, read_float, ""};
    return get_value(file, key, presence, &get, value, error);
}

bool pt_gguf_get_bool(const pt_gguf *file, const char *key, pt_presence presence, bool *value,
                      pt_error *error) {
    static const getter get = {BOOLEAN, false, sizeof *value, read_bool, "0 to 1"};
    return get_value(file, key, presence, &get, value, error);
}

bool pt_gguf_get_string(const pt_gguf *file, const char *key, pt_presence presence, pt_span *value,
                        pt_error *error) {
    static const getter get = {STRING, false, sizeof *value, read_string, ""};
    return get_value(file, key, presence, &get, value, error);
}

bool pt_gguf_get_list(const pt_gguf *file, const char *key, pt_presence presence, uint32_t *values,
                      size_t most, size_t *count, pt_error *error) {
    const pt_key *found = key_named(file, key);
    getter get = {INTEGER, found && found->is_array, sizeof *values, read_u32, "0 to 4294967295"};
    if (get.is_array && value_types[found->type].kind == BOOLEAN)
        get.kind = BOOLEAN;
    if (found && (found->count == 0 || found->count > most))
        return PT_FAIL(error, "%s: the key %s has %zu values, and must have from 1 to %zu",
                       pt_gguf_path(file), key, found->count, most);
    if (found)
        *count = found->count;
    return get_value(file, key, presence, &get, values, error);
}

bool pt_gguf_get_strings(const pt_gguf *file, const char *key, pt_presence presence,
                         pt_span **values, size_t *count, pt_error *error) {
    static const getter get = {STRING, true, sizeof **values, read_string, ""};
    return get_array(file, key, presence, &get, (void *)values, count, error);
}

bool pt_gguf_get_i32s(const pt_gguf *file, const char *key, pt_presence presence, int32_t **values,
                      size_t *count, pt_error *error) {
    static const getter get = {INTEGER, true, sizeof **values, read_i32, "32 signed bits"};
    return get_array(file, key, presence, &get, (void *)values, count, error);
}

bool pt_gguf_get_floats(const pt_gguf *file, const char *key, pt_presence presence, float **values,
                        size_t *count, pt_error *error) {
    static const getter get = {REAL, true, sizeof **values, read_float, ""};
    return get_array(file, key, presence, &get, (void *)values, count, error);
}
