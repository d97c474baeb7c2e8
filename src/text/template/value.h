// Python's values and what can be done with them. Values are passed by copy and never change, but
// for namespaces, iterators and loops.
#pragma once

#include "text/template/run.h"

typedef enum tpl_kind {
    TPL_MISSING, // An argument that was not given, or a key that is absent. Templates never see it.
    TPL_UNDEFINED,
    TPL_NONE,
    TPL_BOOLEAN,
    TPL_INTEGER,
    TPL_FLOAT,
    TPL_STRING,
    TPL_LIST,
    TPL_TUPLE,
    TPL_KEYS, // These three are views of a dict.
    TPL_VALUES,
    TPL_ITEMS,
    TPL_RANGE,
    TPL_DICT,
    TPL_NAMESPACE,
    TPL_ITERATOR,
    TPL_LOOP,
    TPL_MACRO,
    TPL_FUNCTION,
    TPL_METHOD,
} tpl_kind;

// The elements of strings or lists, each of which is a part of it. Joining two fills the free room
// next to one of them, so that building a long string piece by piece takes linear time.
typedef struct tpl_store {
    size_t capacity;
    size_t low, high; // What is in use.
    char bytes[];     // Values; or text, followed by its marks.
} tpl_store;

typedef struct tpl_value {
    tpl_kind kind;
    bool safe;      // A string that is Jinja's Markup: joining it escapes the other side's HTML.
    uint8_t owner;  // A method is the value that it is bound to, with that value's kind here,
    uint8_t method; // and its position among that kind's methods.
    uint32_t start; // In the store.
    uint32_t size;  // Of a string in bytes, or of a list, tuple, view, range or name.
    union {
        int64_t integer; // Also a boolean's.
        double real;
        const char *name; // Of what is undefined.
        tpl_store *store;
        const struct tpl_range *range;
        struct tpl_table *table;
        struct tpl_iterator *iterator;
        struct tpl_loop *loop;
        const struct tpl_macro *macro;
        const struct tpl_builtin *function;
    };
} tpl_value;

typedef struct tpl_range {
    int64_t start, stop, step;
} tpl_range;

typedef struct tpl_entry {
    tpl_value key;
    tpl_value value;
} tpl_entry;

typedef struct tpl_table {
    tpl_entry *entries; // In the order of insertion.
    size_t count, capacity;
} tpl_table;

// What `map` and its like give: always true, of no length, and empty once read.
typedef struct tpl_iterator {
    tpl_value rest;
    bool in_loop; // A loop has read an unknown part of it.
} tpl_iterator;

#define TPL_NO_VALUE ((tpl_value){.kind = TPL_MISSING})
#define TPL_NONE_VALUE ((tpl_value){.kind = TPL_NONE})

static inline tpl_value tpl_undefined(pt_span name) {
    return (tpl_value){.kind = TPL_UNDEFINED, .name = name.data, .size = name.size};
}

static inline tpl_value tpl_boolean(bool truth) {
    return (tpl_value){.kind = TPL_BOOLEAN, .integer = truth};
}

static inline tpl_value tpl_integer(int64_t integer) {
    return (tpl_value){.kind = TPL_INTEGER, .integer = integer};
}

static inline tpl_value tpl_float(double real) {
    return (tpl_value){.kind = TPL_FLOAT, .real = real};
}

static inline tpl_value tpl_as_kind(tpl_value value, tpl_kind kind) {
    value.kind = kind;
    return value;
}

static inline bool tpl_is_whole(tpl_value value) {
    return value.kind == TPL_BOOLEAN || value.kind == TPL_INTEGER;
}

static inline bool tpl_is_number(tpl_value value) {
    return tpl_is_whole(value) || value.kind == TPL_FLOAT;
}

static inline bool tpl_is_array(tpl_value value) {
    return value.kind == TPL_LIST || value.kind == TPL_TUPLE;
}

// Whether an optional argument was given as something other than None.
static inline bool tpl_is_given(tpl_value value) {
    return value.kind != TPL_MISSING && value.kind != TPL_NONE;
}

static inline tpl_value tpl_or(tpl_value value, tpl_value fallback) {
    return value.kind == TPL_MISSING ? fallback : value;
}

static inline double tpl_real(tpl_value number) {
    return number.kind == TPL_FLOAT ? number.real : (double)number.integer;
}

static inline pt_span tpl_span(tpl_value string) {
    return (pt_span){string.store->bytes + string.start, string.size};
}

static inline const char *tpl_marks(tpl_value string) {
    return string.store->bytes + string.store->capacity + string.start;
}

static inline tpl_value *tpl_items(tpl_value list) {
    return (tpl_value *)list.store->bytes + list.start;
}

// The bytes of a string, or the items of a list, from `start` up to `end`.
static inline tpl_value tpl_part(tpl_value value, size_t start, size_t end) {
    value.start += start;
    value.size = end - start;
    return value;
}

// value.c

const char *tpl_kind_name(tpl_value value);

// Fails with "cannot ACTION a list", or with the name of what is undefined.
_Noreturn void tpl_cannot(tpl_run *run, const char *action, tpl_value value);
int64_t tpl_need_integer(tpl_run *run, tpl_value value);
tpl_value tpl_need(tpl_run *run, tpl_value value, tpl_kind kind);
bool tpl_truth(tpl_value value);

tpl_value tpl_string(tpl_run *run, pt_span bytes, bool plain);

// Moves the output from `start` on into a string.
tpl_value tpl_take(tpl_run *run, size_t start);

// The caller fills it through tpl_items.
tpl_value tpl_list(tpl_run *run, size_t size);
tpl_value tpl_pair(tpl_run *run, tpl_value first, tpl_value second);
void tpl_append(tpl_run *run, tpl_value *list, tpl_value item);

// Of two strings, or two lists or tuples.
tpl_value tpl_join(tpl_run *run, tpl_value left, tpl_value right);

tpl_value tpl_dict(tpl_run *run, size_t capacity);
tpl_value tpl_get(tpl_run *run, const tpl_table *table, tpl_value key);
void tpl_put(tpl_run *run, tpl_table *table, tpl_value key, tpl_value value);
bool tpl_is_hashable(tpl_run *run, tpl_value value);
void tpl_need_hashable(tpl_run *run, tpl_value value);

// sequence.c

bool tpl_is_iterable(tpl_value value);
size_t tpl_length(tpl_run *run, tpl_value value);

// What a loop over `value` would see: a list or a range, for tpl_at.
tpl_value tpl_iterate(tpl_run *run, tpl_value value);
tpl_value tpl_at(tpl_value sequence, size_t index);
tpl_value tpl_to_list(tpl_run *run, tpl_value value);
tpl_value tpl_iterator_over(tpl_run *run, tpl_value list);
tpl_value tpl_view(tpl_run *run, tpl_value dict, tpl_kind kind);
tpl_value tpl_range_of(tpl_run *run, tpl_range range);

// owner.name, owner[key] and owner[start:stop:step].
tpl_value tpl_attribute(tpl_run *run, tpl_value owner, tpl_value name);
tpl_value tpl_item(tpl_run *run, tpl_value owner, tpl_value key);
tpl_value tpl_slice(tpl_run *run, tpl_value owner, tpl_value start, tpl_value stop, tpl_value step);

// compare.c and arithmetic.c

typedef enum tpl_operator {
    TPL_EQUAL,
    TPL_NOT_EQUAL,
    TPL_LESS,
    TPL_LESS_OR_EQUAL,
    TPL_GREATER,
    TPL_GREATER_OR_EQUAL,
    TPL_IN,
    TPL_NOT_IN,
    TPL_ADD,
    TPL_SUBTRACT,
    TPL_CONCATENATE,
    TPL_MULTIPLY,
    TPL_DIVIDE,
    TPL_FLOOR_DIVIDE,
    TPL_MODULO,
    TPL_POWER,
    TPL_AND,
    TPL_OR,
} tpl_operator;

extern const char *const tpl_operator_names[TPL_OR + 1];

_Noreturn void tpl_cannot_apply(tpl_run *run, tpl_operator operation, tpl_value a, tpl_value b);
bool tpl_equal(tpl_run *run, tpl_value a, tpl_value b);

// From TPL_EQUAL to TPL_NOT_IN.
bool tpl_compare(tpl_run *run, tpl_operator operation, tpl_value a, tpl_value b);

// By key, in place. Equal keys keep their order.
void tpl_sort(tpl_run *run, tpl_entry *entries, size_t count, bool reverse);

// From TPL_ADD to TPL_POWER.
tpl_value tpl_calculate(tpl_run *run, tpl_operator operation, tpl_value a, tpl_value b);

// print.c, json.c and format.c

// Python's str and repr.
void tpl_write(tpl_run *run, tpl_value value);
void tpl_write_repr(tpl_run *run, tpl_value value);
tpl_value tpl_to_string(tpl_run *run, tpl_value value);
tpl_value tpl_escape_html(tpl_run *run, tpl_value value);

// Writes a string with some characters replaced. `escape` fills `replacement`, or leaves it empty.
enum { TPL_ESCAPE_BYTES = 16 };
typedef void tpl_escaper(tpl_run *run, uint32_t code, char replacement[TPL_ESCAPE_BYTES]);
void tpl_write_escaped(tpl_run *run, tpl_value string, tpl_escaper *escape);

tpl_value tpl_from_json(tpl_run *run, const json_t *json, bool plain);

// format % values, and format.format(arguments).
tpl_value tpl_format_percent(tpl_run *run, tpl_value format, tpl_value values);
tpl_value tpl_format_braces(tpl_run *run, tpl_value format, tpl_value positional, tpl_value named);
