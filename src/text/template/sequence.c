// Reaching into values: iteration, attributes, items and slices.
#include "text/template/builtins.h"
#include "text/template/evaluate.h"
#include "text/template/unicode.h"

enum { MAX_RANGE = 100000 }; // As in Jinja's sandbox.

bool tpl_is_iterable(tpl_value value) {
    return (value.kind >= TPL_STRING && value.kind <= TPL_DICT) || value.kind == TPL_UNDEFINED ||
           value.kind == TPL_ITERATOR || value.kind == TPL_LOOP;
}

size_t tpl_length(tpl_run *run, tpl_value value) {
    if (value.kind == TPL_UNDEFINED)
        return 0;
    if (value.kind == TPL_STRING)
        return tpl_count_characters(run, tpl_span(value));
    if (value.kind == TPL_LOOP)
        return tpl_loop_length(run, value.loop);
    if (value.kind < TPL_LIST || value.kind > TPL_DICT)
        tpl_cannot(run, "take the length of", value);
    return value.kind == TPL_DICT ? value.table->count : value.size;
}

static tpl_value characters(tpl_run *run, tpl_value string) {
    string.safe = false;
    tpl_value list = tpl_list(run, tpl_length(run, string));
    for (size_t i = 0, end = 0; i < list.size; i++) {
        size_t start = end;
        tpl_next_character(tpl_span(string), &end);
        tpl_items(list)[i] = tpl_part(string, start, end);
    }
    return list;
}

tpl_value tpl_iterate(tpl_run *run, tpl_value value) {
    if (value.kind == TPL_ITERATOR) {
        if (value.iterator->in_loop)
            tpl_fail(run, "reading an iterator that a loop has begun is not supported");
        tpl_value rest = value.iterator->rest;
        value.iterator->rest.size = 0;
        return rest;
    }
    if (value.kind == TPL_UNDEFINED)
        return tpl_list(run, 0);
    if (value.kind == TPL_STRING)
        return characters(run, value);
    if (value.kind == TPL_DICT)
        value = tpl_view(run, value, TPL_KEYS);
    if (value.kind < TPL_LIST || value.kind > TPL_RANGE)
        tpl_cannot(run, "loop over", value);
    return value.kind == TPL_RANGE ? value : tpl_as_kind(value, TPL_LIST);
}

tpl_value tpl_at(tpl_value sequence, size_t index) {
    if (sequence.kind == TPL_RANGE)
        return tpl_integer(sequence.range->start + (int64_t)index * sequence.range->step);
    return tpl_items(sequence)[index];
}

tpl_value tpl_to_list(tpl_run *run, tpl_value value) {
    tpl_value sequence = tpl_iterate(run, value);
    if (sequence.kind == TPL_LIST)
        return sequence;
    tpl_value list = tpl_list(run, sequence.size);
    for (size_t i = 0; i < list.size; i++)
        tpl_items(list)[i] = tpl_at(sequence, i);
    return list;
}

tpl_value tpl_iterator_over(tpl_run *run, tpl_value list) {
    tpl_iterator *iterator = tpl_allocate(run, sizeof *iterator);
    iterator->rest = list;
    return (tpl_value){.kind = TPL_ITERATOR, .iterator = iterator};
}

tpl_value tpl_view(tpl_run *run, tpl_value dict, tpl_kind kind) {
    tpl_value view = tpl_list(run, tpl_need(run, dict, TPL_DICT).table->count);
    for (size_t i = 0; i < view.size; i++) {
        const tpl_entry *entry = &dict.table->entries[i];
        tpl_items(view)[i] = kind == TPL_KEYS     ? entry->key
                             : kind == TPL_VALUES ? entry->value
                                                  : tpl_pair(run, entry->key, entry->value);
    }
    return tpl_as_kind(view, kind);
}

static int64_t range_size(tpl_range range) {
    int64_t distance = range.stop - range.start;
    if (distance == 0 || (distance > 0) != (range.step > 0))
        return 0;
    return (distance + (range.step > 0 ? -1 : 1)) / range.step + 1;
}

static int64_t small(tpl_run *run, int64_t number) {
    if (number < INT32_MIN || number > INT32_MAX)
        tpl_fail(run, "a range or step beyond 32 bits is not supported");
    return number;
}

tpl_value tpl_range_of(tpl_run *run, tpl_range range) {
    tpl_range *kept = tpl_allocate(run, sizeof *kept);
    *kept = (tpl_range){small(run, range.start), small(run, range.stop), small(run, range.step)};
    if (range.step == 0)
        tpl_fail(run, "a range's step cannot be 0");
    if (range_size(range) > MAX_RANGE)
        tpl_fail(run, "a range cannot have more than %d items", MAX_RANGE);
    return (tpl_value){.kind = TPL_RANGE, .size = range_size(range), .range = kept};
}

static tpl_value own_attribute(tpl_run *run, tpl_value owner, tpl_value name) {
    if (owner.kind == TPL_NAMESPACE) // The sandbox hides these names.
        return name.size && *tpl_span(name).data == '_' ? TPL_NO_VALUE
                                                        : tpl_get(run, owner.table, name);
    tpl_value method = tpl_method(run, owner, tpl_span(name));
    if (method.kind == TPL_MISSING && owner.kind == TPL_LOOP)
        return tpl_loop_attribute(run, owner.loop, tpl_span(name));
    return method;
}

tpl_value tpl_attribute(tpl_run *run, tpl_value owner, tpl_value name) {
    if (owner.kind == TPL_UNDEFINED)
        tpl_cannot(run, "read", owner);
    tpl_value found = own_attribute(run, owner, name);
    if (found.kind == TPL_MISSING && owner.kind == TPL_DICT)
        found = tpl_get(run, owner.table, name);
    return tpl_or(found, tpl_undefined(tpl_span(name)));
}

// Where the character at `index` starts, walking from the nearer end.
static size_t offset_of(tpl_run *run, tpl_value string, size_t length, size_t index) {
    if (length == string.size)
        return index;
    tpl_spend(run, pt_min(index, length - index));
    size_t offset = index <= length / 2 ? 0 : string.size;
    if (offset == 0)
        for (size_t i = 0; i < index; i++)
            tpl_next_character(tpl_span(string), &offset);
    else
        for (size_t i = length; i > index; i--)
            offset = tpl_previous_character(tpl_span(string), offset);
    return offset;
}

static tpl_value part(tpl_run *run, tpl_value owner, size_t length, size_t start, size_t end) {
    if (owner.kind != TPL_STRING)
        return tpl_part(owner, start, end);
    return tpl_part(owner, offset_of(run, owner, length, start),
                    offset_of(run, owner, length, end));
}

static bool has_positions(tpl_value value) {
    return value.kind == TPL_STRING || tpl_is_array(value) || value.kind == TPL_RANGE;
}

tpl_value tpl_item(tpl_run *run, tpl_value owner, tpl_value key) {
    if (owner.kind == TPL_UNDEFINED)
        tpl_cannot(run, "read", owner);
    tpl_value found = owner.kind == TPL_DICT ? tpl_get(run, owner.table, key) : TPL_NO_VALUE;
    if (found.kind != TPL_MISSING)
        return found;
    if (key.kind == TPL_STRING)
        return tpl_or(own_attribute(run, owner, key), tpl_undefined(tpl_span(key)));
    if (has_positions(owner) && tpl_is_whole(key)) {
        int64_t length = (int64_t)tpl_length(run, owner);
        int64_t index = key.integer < 0 ? key.integer + length : key.integer;
        if (index >= 0 && index < length)
            return owner.kind == TPL_STRING ? part(run, owner, length, index, index + 1)
                                            : tpl_at(owner, index);
    }
    return tpl_undefined(pt_span_of("the item"));
}

static int64_t bound(tpl_run *run, tpl_value given, int64_t length, bool backwards, bool at_end) {
    int64_t lowest = backwards ? -1 : 0;
    int64_t highest = lowest + length;
    if (!tpl_is_given(given))
        return at_end ? highest : lowest;
    int64_t index = tpl_need_integer(run, given);
    index += index < 0 ? length : 0;
    return index < lowest ? lowest : index > highest ? highest : index;
}

static tpl_value pick(tpl_run *run, tpl_value owner, tpl_range range) {
    tpl_value all = tpl_iterate(run, owner);
    tpl_value picked = tpl_list(run, range_size(range));
    for (size_t i = 0; i < picked.size; i++)
        tpl_items(picked)[i] = tpl_at(all, range.start + (int64_t)i * range.step);
    if (owner.kind != TPL_STRING)
        return tpl_as_kind(picked, owner.kind);
    size_t written = tpl_written(run);
    for (size_t i = 0; i < picked.size; i++)
        tpl_write(run, tpl_items(picked)[i]);
    picked = tpl_take(run, written);
    picked.safe = owner.safe;
    return picked;
}

tpl_value tpl_slice(tpl_run *run, tpl_value owner, tpl_value start, tpl_value stop,
                    tpl_value step) {
    if (!has_positions(owner))
        tpl_cannot(run, "slice", owner);
    int64_t length = (int64_t)tpl_length(run, owner);
    tpl_range range = {.step = tpl_is_given(step) ? small(run, tpl_need_integer(run, step)) : 1};
    if (range.step == 0)
        tpl_fail(run, "a slice's step cannot be 0");
    bool backwards = range.step < 0;
    range.start = bound(run, start, length, backwards, backwards);
    range.stop = bound(run, stop, length, backwards, !backwards);
    if (owner.kind == TPL_RANGE)
        return tpl_range_of(run, (tpl_range){owner.range->start + range.start * owner.range->step,
                                             owner.range->start + range.stop * owner.range->step,
                                             range.step * owner.range->step});
    if (range.step == 1)
        return part(run, owner, length, range.start, range.start + range_size(range));
    return pick(run, owner, range);
}
