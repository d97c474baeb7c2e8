// The filters of lists and dicts.
#include "text/template/builtins.h"
#include "text/template/strings.h"
#include "text/template/unicode.h"

enum { KEEPS = 1, BY_ATTRIBUTE = 2 };

static tpl_value length(tpl_run *run, const tpl_call *call) {
    return tpl_integer((int64_t)tpl_length(run, call->self));
}

static tpl_value to_list(tpl_run *run, const tpl_call *call) {
    return tpl_to_list(run, call->self);
}

static tpl_value first_or_last(tpl_run *run, const tpl_call *call) {
    tpl_value self = call->self;
    bool last = call->variant;
    if (self.kind == TPL_STRING) {
        self.safe &= last;
        return tpl_item(run, self, tpl_integer(last ? -1 : 0));
    }
    if (self.kind == TPL_ITERATOR && last)
        tpl_cannot(run, "take the last item of", self);
    tpl_value items = tpl_iterate(run, self);
    if (items.size == 0)
        return tpl_undefined(pt_span_of(last ? "last" : "first"));
    if (self.kind == TPL_ITERATOR)
        self.iterator->rest = tpl_part(items, 1, items.size);
    return tpl_at(items, last ? items.size - 1 : 0);
}

static tpl_value reverse(tpl_run *run, const tpl_call *call) {
    tpl_kind kind = call->self.kind;
    tpl_value reversed =
        tpl_slice(run, kind == TPL_STRING ? call->self : tpl_to_list(run, call->self), TPL_NO_VALUE,
                  TPL_NO_VALUE, tpl_integer(-1));
    return kind == TPL_STRING || kind == TPL_ITERATOR ? reversed : tpl_iterator_over(run, reversed);
}

static tpl_value items_of(tpl_run *run, const tpl_call *call) {
    tpl_value self = call->self;
    return tpl_iterator_over(
        run, tpl_iterate(run, self.kind == TPL_UNDEFINED ? self : tpl_view(run, self, TPL_ITEMS)));
}

static tpl_value split_at(tpl_run *run, tpl_value string, const char *separator) {
    return tpl_split(run, string, tpl_string(run, pt_span_of(separator), false), -1, false);
}

// The keys that lead to an attribute such as "function.name" or "calls.0".
static tpl_value path_of(tpl_run *run, tpl_value attribute) {
    tpl_value path =
        attribute.kind == TPL_STRING ? split_at(run, attribute, ".") : tpl_list(run, 0);
    for (size_t i = 0; i < path.size; i++) {
        pt_span key = tpl_span(tpl_at(path, i));
        int64_t index = 0;
        size_t at = 0;
        for (; at < pt_min(key.size, 18) && key.data[at] >= '0' && key.data[at] <= '9'; at++)
            index = 10 * index + (key.data[at] - '0');
        if (at && at == key.size)
            tpl_items(path)[i] = tpl_integer(index);
    }
    if (attribute.kind != TPL_STRING && tpl_is_given(attribute))
        tpl_append(run, &path, attribute);
    return path;
}

static tpl_value follow(tpl_run *run, tpl_value item, tpl_value path, tpl_value fallback) {
    tpl_spend(run, 1 + path.size);
    for (size_t i = 0; i < path.size; i++) {
        item = tpl_item(run, item, tpl_at(path, i));
        if (item.kind == TPL_UNDEFINED && tpl_is_given(fallback))
            item = fallback;
    }
    return item;
}

// An attribute of each item, or the items themselves if none is given.
static tpl_value pluck(tpl_run *run, tpl_value source, tpl_value attribute, tpl_value fallback) {
    tpl_value items = tpl_iterate(run, source);
    tpl_value path = path_of(run, attribute);
    tpl_value plucked = tpl_list(run, items.size);
    for (size_t i = 0; i < items.size; i++)
        tpl_items(plucked)[i] = follow(run, tpl_at(items, i), path, fallback);
    return plucked;
}

static tpl_value keys_of(tpl_run *run, tpl_value items, tpl_value attribute, tpl_value keeps_case) {
    tpl_value keys = pluck(run, items, attribute, TPL_NO_VALUE);
    for (size_t i = 0; !tpl_truth(keeps_case) && i < keys.size; i++)
        if (tpl_at(keys, i).kind == TPL_STRING)
            tpl_items(keys)[i] = tpl_change_case(run, tpl_at(keys, i), TPL_LOWER);
    return keys;
}

static tpl_value sorted_by(tpl_run *run, tpl_value items, tpl_value keys, tpl_value reversed) {
    tpl_entry *entries = tpl_allocate(run, items.size * sizeof *entries);
    for (size_t i = 0; i < items.size; i++)
        entries[i] = (tpl_entry){tpl_at(keys, i), tpl_at(items, i)};
    tpl_sort(run, entries, items.size, tpl_integer_or(run, reversed, 0));
    tpl_value sorted = tpl_list(run, items.size);
    for (size_t i = 0; i < items.size; i++)
        tpl_items(sorted)[i] = entries[i].value;
    return sorted;
}

// An item's key is a list, with a value for each of the attributes, which commas separate.
static tpl_value sort(tpl_run *run, const tpl_call *call) {
    tpl_value items = tpl_iterate(run, call->self);
    tpl_value attributes =
        call->at[2].kind == TPL_STRING ? split_at(run, call->at[2], ",") : TPL_NO_VALUE;
    size_t count = attributes.kind == TPL_LIST ? attributes.size : 1;
    tpl_value keys = tpl_list(run, items.size);
    for (size_t i = 0; i < items.size; i++)
        tpl_items(keys)[i] = tpl_list(run, count);
    for (size_t k = 0; k < count; k++) {
        tpl_value attribute = attributes.kind == TPL_LIST ? tpl_at(attributes, k) : call->at[2];
        tpl_value column = keys_of(run, items, attribute, call->at[1]);
        for (size_t i = 0; i < items.size; i++)
            tpl_items(tpl_at(keys, i))[k] = tpl_at(column, i);
    }
    return sorted_by(run, items, keys, call->at[0]);
}

static tpl_value sort_dict(tpl_run *run, const tpl_call *call) {
    pt_span by = call->at[1].kind == TPL_MISSING ? pt_span_of("key")
                                                 : tpl_span(tpl_need(run, call->at[1], TPL_STRING));
    if (!pt_span_is(by, "key") && !pt_span_is(by, "value"))
        tpl_fail(run, "dictsort sorts by key or by value");
    tpl_value items = tpl_view(run, call->self, TPL_ITEMS);
    tpl_value keys = keys_of(run, items, tpl_integer(pt_span_is(by, "value")), call->at[0]);
    return sorted_by(run, items, keys, call->at[2]);
}

static tpl_value unique(tpl_run *run, const tpl_call *call) {
    tpl_value items = tpl_iterate(run, call->self);
    tpl_value keys = keys_of(run, items, call->at[1], call->at[0]);
    tpl_table *seen = tpl_dict(run, 0).table;
    tpl_value kept = tpl_list(run, 0);
    for (size_t i = 0; i < items.size; i++) {
        tpl_put(run, seen, tpl_at(keys, i), TPL_NONE_VALUE);
        if (seen->count > kept.size)
            tpl_append(run, &kept, tpl_at(items, i));
    }
    return tpl_iterator_over(run, kept);
}

static tpl_value extreme(tpl_run *run, const tpl_call *call) {
    tpl_value items = tpl_iterate(run, call->self);
    tpl_value keys = keys_of(run, items, call->at[1], call->at[0]);
    size_t best = 0;
    for (size_t i = 1; i < items.size; i++)
        if (tpl_compare(run, call->variant, tpl_at(keys, i), tpl_at(keys, best)))
            best = i;
    return items.size ? tpl_at(items, best) : tpl_undefined(pt_span_of("the item"));
}

static tpl_value sum(tpl_run *run, const tpl_call *call) {
    tpl_value terms = pluck(run, call->self, call->at[0], TPL_NO_VALUE);
    tpl_value total = tpl_or(call->at[1], tpl_integer(0));
    if (total.kind == TPL_STRING)
        tpl_cannot(run, "start a sum with", total);
    for (size_t i = 0; i < terms.size; i++)
        total = tpl_calculate(run, TPL_ADD, total, tpl_at(terms, i));
    return total;
}

static tpl_value join(tpl_run *run, const tpl_call *call) {
    return tpl_join_all(run, tpl_or(call->at[0], tpl_undefined(pt_span_of("d"))),
                        pluck(run, call->self, call->at[1], TPL_NO_VALUE));
}

static tpl_value take_argument(tpl_run *run, tpl_arguments *arguments, const char *what) {
    if (arguments->count == 0 || arguments->entries->key.kind != TPL_MISSING)
        tpl_fail(run, "the name of %s is missing", what);
    arguments->count--;
    return arguments->entries++->value;
}

static const tpl_builtin *take_builtin(tpl_run *run, tpl_arguments *arguments, bool is_test) {
    pt_span name =
        tpl_span(tpl_need(run, take_argument(run, arguments, "a filter or test"), TPL_STRING));
    tpl_spend(run, 10);
    return tpl_need_builtin(run, is_test ? tpl_find_test(name) : tpl_find_filter(name), is_test,
                            name);
}

static tpl_value map_attribute(tpl_run *run, const tpl_call *call) {
    return pluck(run, call->self, call->at[0], call->at[1]);
}

static tpl_value map(tpl_run *run, const tpl_call *call) {
    static const tpl_builtin by_attribute = {"map", map_attribute, 0, 1, {"attribute", "default"}};
    tpl_arguments arguments = call->arguments;
    if (!tpl_truth(call->self))
        return tpl_iterator_over(run, tpl_list(run, 0));
    if (arguments.count && arguments.entries->key.kind != TPL_MISSING)
        return tpl_iterator_over(run, tpl_invoke(run, &by_attribute, call->self, arguments));
    const tpl_builtin *filter = take_builtin(run, &arguments, false);
    tpl_value items = tpl_iterate(run, call->self);
    tpl_value mapped = tpl_list(run, items.size);
    for (size_t i = 0; i < items.size; i++)
        tpl_items(mapped)[i] = tpl_invoke(run, filter, tpl_at(items, i), arguments);
    return tpl_iterator_over(run, mapped);
}

static tpl_value select_items(tpl_run *run, const tpl_call *call) {
    tpl_arguments arguments = call->arguments;
    tpl_value kept = tpl_list(run, 0);
    if (!tpl_truth(call->self))
        return tpl_iterator_over(run, kept);
    tpl_value path =
        path_of(run, call->variant & BY_ATTRIBUTE ? take_argument(run, &arguments, "an attribute")
                                                  : TPL_NO_VALUE);
    const tpl_builtin *test = arguments.count ? take_builtin(run, &arguments, true) : NULL;
    tpl_value items = tpl_iterate(run, call->self);
    for (size_t i = 0; i < items.size; i++) {
        tpl_value key = follow(run, tpl_at(items, i), path, TPL_NO_VALUE);
        if (tpl_truth(test ? tpl_invoke(run, test, key, arguments) : key) ==
            (call->variant & KEEPS))
            tpl_append(run, &kept, tpl_at(items, i));
    }
    return tpl_iterator_over(run, kept);
}

const tpl_builtin tpl_list_filters[] = {
    {"length", length, 0, 0, {0}},
    {"count", length, 0, 0, {0}},
    {"list", to_list, 0, 0, {0}},
    {"first", first_or_last, false, 0, {0}},
    {"last", first_or_last, true, 0, {0}},
    {"reverse", reverse, 0, 0, {0}},
    {"items", items_of, 0, 0, {0}},
    {"sort", sort, 0, 0, {"reverse", "case_sensitive", "attribute"}},
    {"dictsort", sort_dict, 0, 0, {"case_sensitive", "by", "reverse"}},
    {"unique", unique, 0, 0, {"case_sensitive", "attribute"}},
    {"min", extreme, TPL_LESS, 0, {"case_sensitive", "attribute"}},
    {"max", extreme, TPL_GREATER, 0, {"case_sensitive", "attribute"}},
    {"sum", sum, 0, 0, {"attribute", "start"}},
    {"join", join, 0, 0, {"d", "attribute"}},
    {"map", map, 0, TPL_ANY, {0}},
    {"select", select_items, KEEPS, TPL_ANY, {0}},
    {"reject", select_items, 0, TPL_ANY, {0}},
    {"selectattr", select_items, KEEPS | BY_ATTRIBUTE, TPL_ANY, {0}},
    {"rejectattr", select_items, BY_ATTRIBUTE, TPL_ANY, {0}},
    {0},
};
