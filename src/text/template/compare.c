#include "text/template/strings.h"

const char *const tpl_operator_names[] = {
    "==", "!=", "<", "<=", ">",  ">=", "in", "not in", "+",
    "-",  "~",  "*", "/",  "//", "%",  "**", "and",    "or",
};

void tpl_cannot_apply(tpl_run *run, tpl_operator operation, tpl_value a, tpl_value b) {
    if (a.kind == TPL_UNDEFINED || b.kind == TPL_UNDEFINED)
        tpl_cannot(run, "use", a.kind == TPL_UNDEFINED ? a : b);
    tpl_fail(run, "cannot apply %s to %s and %s", tpl_operator_names[operation], tpl_kind_name(a),
             tpl_kind_name(b));
}

// Holds every integer and every float.
static long double exact(tpl_value number) {
    return number.kind == TPL_FLOAT ? (long double)number.real : (long double)number.integer;
}

static int compare_bytes(tpl_run *run, tpl_value a, tpl_value b) {
    size_t size = pt_min(a.size, b.size);
    tpl_spend(run, size / TPL_COPIED_PER_STEP);
    return memcmp(tpl_span(a).data, tpl_span(b).data, size);
}

static size_t count_equal_items(tpl_run *run, tpl_value a, tpl_value b) {
    tpl_descend(run);
    size_t count = 0;
    while (count < a.size && count < b.size && tpl_equal(run, tpl_at(a, count), tpl_at(b, count)))
        count++;
    tpl_ascend(run);
    return count;
}

static bool equal_tables(tpl_run *run, const tpl_table *a, const tpl_table *b) {
    tpl_descend(run);
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && a != b && i < a->count; i++)
        equal = tpl_equal(run, a->entries[i].value, tpl_get(run, b, a->entries[i].key));
    tpl_ascend(run);
    return equal;
}

static bool is_view(tpl_value value) {
    return value.kind >= TPL_KEYS && value.kind <= TPL_ITEMS;
}

bool tpl_equal(tpl_run *run, tpl_value a, tpl_value b) {
    tpl_spend(run, 1);
    if (a.kind == TPL_STRING && b.kind == TPL_STRING)
        return a.size == b.size && compare_bytes(run, a, b) == 0;
    if (tpl_is_whole(a) && tpl_is_whole(b))
        return a.integer == b.integer;
    if (tpl_is_number(a) && tpl_is_number(b))
        return exact(a) == exact(b);
    if ((is_view(a) && is_view(b)) || (a.kind == TPL_METHOD && b.kind == TPL_METHOD))
        tpl_cannot_apply(run, TPL_EQUAL, a, b);
    if (a.kind != b.kind)
        return false;
    if (tpl_is_array(a) || a.kind == TPL_RANGE)
        return a.size == b.size && count_equal_items(run, a, b) == a.size;
    if (a.kind == TPL_DICT)
        return equal_tables(run, a.table, b.table);
    return a.kind <= TPL_NONE || a.table == b.table; // The rest are equal only to themselves.
}

static bool holds(tpl_operator operation, bool less, bool equal, bool greater) {
    bool wants_less = operation == TPL_LESS || operation == TPL_LESS_OR_EQUAL;
    bool or_equal = operation == TPL_LESS_OR_EQUAL || operation == TPL_GREATER_OR_EQUAL;
    return (wants_less ? less : greater) || (or_equal && equal);
}

static bool in_order(tpl_run *run, tpl_operator operation, tpl_value a, tpl_value b) {
    tpl_spend(run, 1);
    if (tpl_is_whole(a) && tpl_is_whole(b))
        return holds(operation, a.integer < b.integer, a.integer == b.integer,
                     b.integer < a.integer);
    if (tpl_is_number(a) && tpl_is_number(b))
        return holds(operation, exact(a) < exact(b), exact(a) == exact(b), exact(b) < exact(a));
    if (a.kind != b.kind || (a.kind != TPL_STRING && !tpl_is_array(a)))
        tpl_cannot_apply(run, operation, a, b);
    if (a.kind == TPL_STRING) {
        int order = compare_bytes(run, a, b);
        if (order)
            return holds(operation, order < 0, false, 0 < order);
    } else {
        size_t same = count_equal_items(run, a, b);
        if (same < a.size && same < b.size) {
            tpl_descend(run);
            bool ordered = in_order(run, operation, tpl_at(a, same), tpl_at(b, same));
            tpl_ascend(run);
            return ordered;
        }
    }
    return holds(operation, a.size < b.size, a.size == b.size, b.size < a.size);
}

static bool contains(tpl_run *run, tpl_value whole, tpl_value item) {
    if (whole.kind == TPL_STRING)
        return tpl_find(run, whole, tpl_need(run, item, TPL_STRING), false) != TPL_NOWHERE;
    if (whole.kind == TPL_DICT || whole.kind == TPL_KEYS)
        tpl_need_hashable(run, item);
    if (whole.kind == TPL_DICT)
        return tpl_get(run, whole.table, item).kind != TPL_MISSING;
    tpl_value items = tpl_iterate(run, whole);
    for (size_t i = 0; i < items.size; i++)
        if (tpl_equal(run, tpl_at(items, i), item)) {
            if (whole.kind == TPL_ITERATOR)
                whole.iterator->rest = tpl_part(items, i + 1, items.size);
            return true;
        }
    return false;
}

bool tpl_compare(tpl_run *run, tpl_operator operation, tpl_value a, tpl_value b) {
    if (operation == TPL_EQUAL || operation == TPL_NOT_EQUAL)
        return tpl_equal(run, a, b) == (operation == TPL_EQUAL);
    if (operation == TPL_IN || operation == TPL_NOT_IN)
        return contains(run, b, a) == (operation == TPL_IN);
    return in_order(run, operation, a, b);
}

// A merge sort of our own, since a comparison that fails would jump out of qsort.
void tpl_sort(tpl_run *run, tpl_entry *entries, size_t count, bool reverse) {
    tpl_entry *merged = tpl_allocate(run, count * sizeof *merged);
    for (size_t width = 1; width < count; width *= 2) {
        for (size_t start = 0; start < count; start += 2 * width) {
            size_t middle = pt_min(start + width, count);
            size_t end = pt_min(middle + width, count);
            for (size_t out = start, left = start, right = middle; out < end; out++) {
                bool takes_right = left == middle ||
                                   (right < end && in_order(run, reverse ? TPL_GREATER : TPL_LESS,
                                                            entries[right].key, entries[left].key));
                merged[out] = entries[takes_right ? right++ : left++];
            }
        }
        memcpy(entries, merged, count * sizeof *merged);
    }
}
