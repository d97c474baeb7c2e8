#include "text/template/value.h"

const char *tpl_kind_name(tpl_value value) {
    static const char *const names[] = {
        [TPL_MISSING] = "nothing",
        [TPL_UNDEFINED] = "an undefined value",
        [TPL_NONE] = "None",
        [TPL_BOOLEAN] = "a boolean",
        [TPL_INTEGER] = "an integer",
        [TPL_FLOAT] = "a float",
        [TPL_STRING] = "a string",
        [TPL_LIST] = "a list",
        [TPL_TUPLE] = "a tuple",
        [TPL_KEYS] = "a dict's keys",
        [TPL_VALUES] = "a dict's values",
        [TPL_ITEMS] = "a dict's items",
        [TPL_RANGE] = "a range",
        [TPL_DICT] = "a dict",
        [TPL_NAMESPACE] = "a namespace",
        [TPL_ITERATOR] = "an iterator",
        [TPL_LOOP] = "a loop",
        [TPL_MACRO] = "a macro",
        [TPL_FUNCTION] = "a function",
        [TPL_METHOD] = "a method",
    };
    return names[value.kind];
}

void tpl_cannot(tpl_run *run, const char *action, tpl_value value) {
    pt_span name = {value.name, value.size};
    if (value.kind == TPL_UNDEFINED)
        tpl_fail(run, "'%.*s' is undefined", PT_SPAN_ARGUMENTS(name));
    tpl_fail(run, "cannot %s %s", action, tpl_kind_name(value));
}

tpl_value tpl_need(tpl_run *run, tpl_value value, tpl_kind kind) {
    if (value.kind == kind)
        return value;
    if (value.kind == TPL_UNDEFINED)
        tpl_cannot(run, "use", value);
    tpl_fail(run, "expected %s, not %s", tpl_kind_name(tpl_as_kind(value, kind)),
             tpl_kind_name(value));
}

int64_t tpl_need_integer(tpl_run *run, tpl_value value) {
    return tpl_is_whole(value) ? value.integer : tpl_need(run, value, TPL_INTEGER).integer;
}

bool tpl_truth(tpl_value value) {
    if (value.kind <= TPL_NONE)
        return false;
    if (tpl_is_number(value))
        return tpl_real(value) != 0;
    if (value.kind <= TPL_RANGE)
        return value.size > 0;
    return value.kind != TPL_DICT || value.table->count > 0;
}

static tpl_value allocate(tpl_run *run, tpl_kind kind, size_t before, size_t size, size_t after) {
    if (kind == TPL_STRING)
        tpl_check_text_size(run, size);
    size_t capacity = before + size + after;
    size_t element = kind == TPL_STRING ? 2 : sizeof(tpl_value);
    tpl_store *store = tpl_allocate(run, sizeof *store + capacity * element);
    *store = (tpl_store){.capacity = capacity, .low = before, .high = before + size};
    return (tpl_value){.kind = kind, .start = before, .size = size, .store = store};
}

static void copy(tpl_store *store, size_t at, tpl_value source) {
    if (source.kind == TPL_STRING) {
        memcpy(store->bytes + at, tpl_span(source).data, source.size);
        memcpy(store->bytes + store->capacity + at, tpl_marks(source), source.size);
    } else {
        memcpy((tpl_value *)store->bytes + at, tpl_items(source), source.size * sizeof source);
    }
}

tpl_value tpl_string(tpl_run *run, pt_span bytes, bool plain) {
    tpl_value string = allocate(run, TPL_STRING, 0, bytes.size, 0);
    memcpy(string.store->bytes, bytes.data, bytes.size);
    memset(string.store->bytes + bytes.size, plain, bytes.size);
    return string;
}

tpl_value tpl_take(tpl_run *run, size_t start) {
    size_t size = tpl_written(run) - start;
    tpl_value string = allocate(run, TPL_STRING, 0, size, 0);
    memcpy(string.store->bytes, pt_buffer_span(&run->output->text).data + start, size);
    memcpy(string.store->bytes + size, pt_buffer_span(&run->output->plain).data + start, size);
    tpl_unwrite(run, start);
    return string;
}

tpl_value tpl_list(tpl_run *run, size_t size) {
    return allocate(run, TPL_LIST, 0, size, 0);
}

tpl_value tpl_pair(tpl_run *run, tpl_value first, tpl_value second) {
    tpl_value pair = allocate(run, TPL_TUPLE, 0, 2, 0);
    tpl_items(pair)[0] = first;
    tpl_items(pair)[1] = second;
    return pair;
}

// `value` with `extra` more elements to fill. A constant's store, which threads share, has no room.
static tpl_value extend(tpl_run *run, tpl_value value, size_t extra) {
    tpl_store *store = value.store;
    size_t size = value.size + extra;
    if (value.start + value.size == store->high && extra <= store->capacity - store->high) {
        store->high += extra;
        return tpl_part(value, 0, size);
    }
    tpl_value moved = allocate(run, value.kind, size / 4, size, size / 2 + 2);
    copy(moved.store, moved.start, value);
    return moved;
}

void tpl_append(tpl_run *run, tpl_value *list, tpl_value item) {
    *list = extend(run, *list, 1);
    tpl_items(*list)[list->size - 1] = item;
}

tpl_value tpl_join(tpl_run *run, tpl_value left, tpl_value right) {
    if (left.size == 0 || right.size == 0)
        return left.size ? left : right;
    if (right.start == right.store->low && left.size <= right.start) {
        right.store->low = right.start -= left.size;
        right.size += left.size;
        copy(right.store, right.start, left);
        return right;
    }
    tpl_value joined = extend(run, left, right.size);
    copy(joined.store, joined.start + left.size, right);
    return joined;
}

tpl_value tpl_dict(tpl_run *run, size_t capacity) {
    tpl_table *table = tpl_allocate(run, sizeof *table);
    table->entries = tpl_allocate(run, capacity * sizeof *table->entries);
    table->capacity = capacity;
    return (tpl_value){.kind = TPL_DICT, .table = table};
}

// A chat's dicts are small, so a search beats hashing.
static tpl_entry *find(tpl_run *run, const tpl_table *table, tpl_value key) {
    tpl_spend(run, table->count / 4);
    for (tpl_entry *entry = table->entries; entry < table->entries + table->count; entry++)
        if ((key.kind != TPL_STRING || key.size == entry->key.size) &&
            tpl_equal(run, entry->key, key))
            return entry;
    return NULL;
}

tpl_value tpl_get(tpl_run *run, const tpl_table *table, tpl_value key) {
    const tpl_entry *entry = find(run, table, key);
    return entry ? entry->value : TPL_NO_VALUE;
}

void tpl_put(tpl_run *run, tpl_table *table, tpl_value key, tpl_value value) {
    tpl_need_hashable(run, key);
    tpl_entry *entry = find(run, table, key);
    if (entry) {
        entry->value = value;
        return;
    }
    if (table->count == table->capacity) {
        table->capacity = 2 * table->capacity + 2;
        table->entries = memcpy(tpl_allocate(run, table->capacity * sizeof *entry), table->entries,
                                table->count * sizeof *entry);
    }
    table->entries[table->count++] = (tpl_entry){key, value};
}

bool tpl_is_hashable(tpl_run *run, tpl_value value) {
    if (value.kind != TPL_TUPLE)
        return value.kind != TPL_LIST && value.kind != TPL_DICT && value.kind != TPL_KEYS &&
               value.kind != TPL_ITEMS;
    tpl_descend(run);
    size_t count = 0;
    while (count < value.size && tpl_is_hashable(run, tpl_items(value)[count]))
        count++;
    tpl_spend(run, count);
    tpl_ascend(run);
    return count == value.size;
}

void tpl_need_hashable(tpl_run *run, tpl_value value) {
    if (!tpl_is_hashable(run, value))
        tpl_cannot(run, "make a key of", value);
}
