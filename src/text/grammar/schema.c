// Each list of parts becomes one rule, which is defined after the rule that first names it. So
// recursion in a schema needs no recursion here.
#include "text/grammar/schema.h"

#include <math.h>
#include <stdlib.h>

#include "text/grammar/gbnf.h"
#include "text/grammar/json_syntax.h"
#include "text/grammar/pattern.h"
#include "text/grammar/schema_parts.h"

enum {
    MAX_CONSTANT_DEPTH = 64,
    MAX_ENUM_VALUES = 10000, // Each is one of the automaton's ways to read a value's start.
    SCHEMA_RULE = 1,
};

typedef struct compiler {
    pt_schema_reader reader;
    pt_grammar grammar;
    // Those that many schemas need, made once.
    pt_expression character;
    pt_expression integer;
    pt_expression number;
} compiler;

typedef struct counts {
    uint32_t min, max;
} counts;

// A rule's key is SCHEMA_RULE, then the bytes of its parts.
static pt_expression rule_for(compiler *compile, const pt_parts *parts) {
    if (parts->impossible)
        return PT_NOTHING;
    uint32_t words[PT_MAX_PARTS * sizeof(pt_part) / sizeof(uint32_t)];
    size_t size = parts->count * sizeof *parts->items;
    memcpy(words, parts->items, size);
    size_t start = compile->grammar.list.count;
    pt_push(&compile->grammar.list, SCHEMA_RULE);
    pt_push_all(&compile->grammar.list, (pt_words){words, size / sizeof *words});
    return pt_rule_from(&compile->grammar, start);
}

static pt_parts parts_of(pt_words key) {
    size_t size = (key.count - 1) * sizeof *key.items;
    pt_parts parts = {.count = size / sizeof(pt_part)};
    memcpy(parts.items, key.items + 1, size);
    return parts;
}

static counts counts_of(const pt_parts *parts, unsigned type) {
    pt_interval sizes = pt_parts_sizes(parts, type);
    if (sizes.low.value > PT_MAX_REPEATS)
        return (counts){1, 0};
    long double max = sizes.high.value;
    return (counts){(uint32_t)sizes.low.value,
                    isinf(max) ? PT_UNBOUNDED : (uint32_t)fminl(max, PT_MAX_REPEATS)};
}

// The least common multiple of each "multipleOf", or 0 if there is none.
static uint64_t step_of(compiler *compile, const pt_parts *parts) {
    uint64_t step = 0;
    for (size_t i = 0; i < parts->count; i++) {
        const json_t *given = pt_part_keyword(parts, i, "multipleOf");
        size_t factor = 0;
        if (!given)
            continue;
        pt_json_index(given, UINT32_MAX, &factor);
        uint64_t divisor = factor;
        for (uint64_t other = step; other > 0;) {
            uint64_t remainder = divisor % other;
            divisor = other;
            other = remainder;
        }
        step = step ? step / divisor * factor : factor;
        if (!pt_json_step_is_supported(step)) {
            pt_schema_refuse(&compile->reader, parts->items[i].schema,
                             "\"multipleOf\" can be enforced only for a whole number from 1 to %d, "
                             "or that with zeros after it",
                             PT_MAX_STEP);
            return 0;
        }
    }
    return step;
}

static pt_expression number(compiler *compile, const pt_parts *parts, unsigned types) {
    pt_interval interval = pt_parts_interval(parts);
    uint64_t step = step_of(compile, parts);
    bool whole = step || !(types & PT_JSON_FRACTION);
    if (!step && isinf(interval.low.value) && isinf(interval.high.value))
        return whole ? compile->integer : compile->number;
    pt_schema_spend(&compile->reader, 100 + 100 * pt_min(step, PT_MAX_STEP));
    return whole ? pt_json_integers(&compile->grammar, interval, step ? step : 1)
                 : pt_json_numbers(&compile->grammar, interval);
}

// What one schema's "pattern" and "format" ask of a string; empty for nothing. A pattern beside a
// format spells that format out, as zod's do, if it is for the whole string or the format is
// unknown.
static pt_span own_pattern(compiler *compile, const json_t *schema, uint32_t max_length) {
    pt_span pattern = pt_json_span_at(schema, "pattern");
    pt_span format = pt_json_span_at(schema, "format");
    pt_span implied = {0};
    if (!pt_format_pattern(format, max_length, &implied) && format.size && !pattern.size)
        pt_schema_refuse(&compile->reader, schema, "the \"format\" \"%.*s\" cannot be enforced",
                         PT_SPAN_ARGUMENTS(format));
    if (!pattern.size || pt_pattern_admits_format(pattern, format))
        return implied;
    if (implied.size && (pattern.data[0] != '^' || pattern.data[pattern.size - 1] != '$'))
        pt_schema_refuse(&compile->reader, schema,
                         "\"pattern\" can be enforced beside \"format\" only from ^ to $");
    return pattern;
}

// The one pattern that the parts have, with NULL data if they have none.
static pt_span pattern_of(compiler *compile, const pt_parts *parts, uint32_t max_length) {
    pt_span found = {0};
    for (size_t i = 0; i < parts->count; i++) {
        const json_t *schema = parts->items[i].schema;
        pt_span pattern = own_pattern(compile, schema, max_length);
        if (pattern.size == 0)
            continue;
        if (found.data && !pt_span_is(pattern, found.data))
            pt_schema_refuse(&compile->reader, schema,
                             "a string can be held to only one \"pattern\" or \"format\"");
        found = pattern;
    }
    return found;
}

static pt_expression string(compiler *compile, const pt_parts *parts) {
    pt_grammar *grammar = &compile->grammar;
    counts length = counts_of(parts, PT_JSON_STRING);
    pt_span pattern = pattern_of(compile, parts, length.max);
    if (!pattern.data)
        return pt_json_quoted(grammar,
                              pt_repeat(grammar, compile->character, length.min, length.max));
    pt_expression text = PT_NOTHING;
    pt_error error;
    if (pt_schema_spend(&compile->reader, 4 * pattern.size) &&
        !pt_pattern_read(grammar, pattern, &text, &error))
        pt_schema_refuse(&compile->reader, pt_parts_find(parts, "pattern"),
                         "\"pattern\" cannot be enforced: %s", error.message);
    return pt_json_quoted(grammar, pt_pattern_with_length(grammar, text, length.min, length.max));
}

static pt_expression item_at(compiler *compile, const pt_parts *parts, size_t index) {
    pt_parts inner = pt_parts_of_item(&compile->reader, parts, index);
    pt_expression item = rule_for(compile, &inner);
    return index ? pt_json_after_comma(&compile->grammar, item) : item;
}

static pt_expression array(compiler *compile, const pt_parts *parts) {
    pt_grammar *grammar = &compile->grammar;
    counts size = counts_of(parts, PT_JSON_ARRAY);
    if (size.max == 0 || size.min > size.max)
        return pt_json_enclosed(grammar, "[]", PT_NOTHING, size.min == 0);
    size_t first_alike = 1;
    for (size_t i = 0; i < parts->count; i++)
        first_alike = pt_max(first_alike, json_array_size(pt_part_first_items(parts, i)));
    pt_expression rest =
        pt_repeat(grammar, item_at(compile, parts, first_alike),
                  pt_count_less(size.min, first_alike), pt_count_less(size.max, first_alike));
    for (size_t i = pt_min(first_alike, size.max); i-- > 0;) {
        rest = pt_sequence(grammar, PT_WORDS(item_at(compile, parts, i), rest));
        if (i > 0 && i >= size.min)
            rest = pt_optional(grammar, rest);
    }
    return pt_json_enclosed(grammar, "[]", rest, size.min == 0);
}

static bool is_allowed(compiler *compile, const pt_parts *parts, const json_t *value, bool is_own) {
    static const struct {
        const char *name;
        unsigned type;
    } untried[] = {
        {"pattern", PT_JSON_STRING},    {"format", PT_JSON_STRING},
        {"items", PT_JSON_ARRAY},       {"prefixItems", PT_JSON_ARRAY},
        {"properties", PT_JSON_OBJECT}, {"additionalProperties", PT_JSON_OBJECT},
        {"required", PT_JSON_OBJECT},   {"propertyNames", PT_JSON_OBJECT},
    };
    if (pt_parts_reject(&compile->reader, parts, value, is_own))
        return false;
    for (size_t i = 0; i < PT_COUNT(untried); i++)
        if (untried[i].type == pt_json_type_of(value) && pt_parts_find(parts, untried[i].name))
            pt_schema_refuse(&compile->reader, pt_parts_find(parts, untried[i].name),
                             "\"%s\" cannot be enforced beside \"enum\" or \"const\"",
                             untried[i].name);
    uint64_t step = json_is_number(value) ? step_of(compile, parts) : 0;
    return !step || fmodl(pt_json_exact(value), step) == 0;
}

static bool is_any_string(const pt_parts *parts) {
    return !parts->impossible &&
           (parts->count == 0 ||
            (parts->count == 1 && json_object_size(parts->items[0].schema) == 1 &&
             pt_span_is(pt_json_span_at(parts->items[0].schema, "type"), "string")));
}

// False if a key that is always written is not among `names`.
static bool drop_other_keys(compiler *compile, const pt_parts *names, json_t *keys) {
    for (void *at = json_object_iter(keys), *next; at; at = next) {
        next = json_object_iter_next(keys, at);
        pt_span key = pt_json_key_at(at);
        json_t *name = json_stringn(key.data, key.size);
        bool is_named = name && is_allowed(compile, names, name, false);
        json_decref(name);
        if (!is_named && json_is_true(json_object_iter_value(at)))
            return false;
        if (!is_named)
            json_object_deln(keys, key.data, key.size);
    }
    return true;
}

// Holds `keys` to "propertyNames", and returns whether others may be written.
static bool settle_keys(compiler *compile, const pt_parts *parts, json_t *keys) {
    bool writes_others = pt_parts_write_other_keys(parts);
    pt_parts names = pt_parts_of_keys(&compile->reader, parts);
    if (is_any_string(&names))
        return writes_others;
    bool holds = !names.impossible && !pt_parts_take_choice(&names, &(pt_part){0}) &&
                 pt_parts_have_constants(&names) && drop_other_keys(compile, &names, keys);
    const json_t *name;
    for (size_t i = 0; holds && writes_others && (name = pt_parts_constant(&names, i)); i++) {
        pt_span key = pt_json_span(name);
        if (json_is_string(name) && !json_object_getn(keys, key.data, key.size) &&
            is_allowed(compile, &names, name, true))
            holds = json_object_setn(keys, key.data, key.size, json_false()) == 0;
    }
    if (!holds)
        pt_schema_refuse(&compile->reader, pt_parts_find(parts, "propertyNames"),
                         "\"propertyNames\" can be enforced only as an \"enum\" that has each "
                         "required property");
    return false;
}

// The members from some place to an object's end: when none came before, and when one did.
typedef struct members {
    pt_expression first;
    pt_expression later;
} members;

static members other_members(compiler *compile, const pt_parts *parts, json_t *keys,
                             uint32_t most) {
    pt_grammar *grammar = &compile->grammar;
    pt_schema_reader *reader = &compile->reader;
    pt_parts inner = pt_parts_of_property(reader, parts, NULL);
    pt_expression key = PT_NOTHING;
    if (most > 0 && !inner.impossible && !reader->failed)
        reader->failed = !pt_json_other_key(grammar, keys, &key, reader->error);
    pt_expression pair = pt_json_pair(grammar, key, rule_for(compile, &inner));
    pt_expression next = pt_json_after_comma(grammar, pair);
    pt_expression more = pt_repeat(grammar, next, 0, pt_count_less(most, 1));
    return (members){pt_sequence(grammar, PT_WORDS(pair, more)), pt_repeat(grammar, next, 0, most)};
}

static pt_expression object(compiler *compile, const pt_parts *parts) {
    pt_grammar *grammar = &compile->grammar;
    json_t *keys = pt_parts_written_keys(&compile->reader, parts);
    bool writes_others = settle_keys(compile, parts, keys);
    size_t start = grammar->list.count;
    size_t required = 0;
    for (void *at = json_object_iter(keys); at; at = json_object_iter_next(keys, at)) {
        pt_span key = pt_json_key_at(at);
        pt_parts inner = pt_parts_of_property(&compile->reader, parts, key.data);
        pt_expression pair =
            pt_json_pair(grammar, pt_json_string(grammar, key), rule_for(compile, &inner));
        bool always = json_is_true(json_object_iter_value(at));
        pt_push_all(&grammar->list, PT_WORDS(pair, always));
        required += always;
    }

    counts size = counts_of(parts, PT_JSON_OBJECT);
    size_t listed = json_object_size(keys);
    const char *unmet = size.min > pt_max(required, 1) || size.min > size.max ? "minProperties"
                        : size.max < listed                                   ? "maxProperties"
                                                                              : NULL;
    if (unmet)
        pt_schema_refuse(&compile->reader, pt_parts_find(parts, unmet),
                         "\"%s\" cannot be enforced on these properties", unmet);
    members rest =
        other_members(compile, parts, keys, writes_others ? pt_count_less(size.max, listed) : 0);
    json_decref(keys);
    while (grammar->list.count >= start + 2) {
        pt_words member = pt_pop_from(&grammar->list, grammar->list.count - 2);
        pt_expression pair = member.items[0];
        bool always = member.items[1];
        pt_expression leading = pt_sequence(grammar, PT_WORDS(pair, rest.later));
        pt_expression next = pt_repeat(grammar, pt_json_after_comma(grammar, pair), always, 1);
        rest = (members){pt_choice(grammar, PT_WORDS(leading, always ? PT_NOTHING : rest.first)),
                         pt_sequence(grammar, PT_WORDS(next, rest.later))};
    }
    return pt_json_enclosed(grammar, "{}", rest.first, required == 0 && size.min == 0);
}

static void list_constants(compiler *compile, const pt_parts *parts) {
    if (pt_parts_constant(parts, MAX_ENUM_VALUES))
        pt_schema_refuse(&compile->reader, pt_parts_find(parts, "enum"),
                         "\"enum\" has more than %d values", MAX_ENUM_VALUES);
    json_t *value;
    for (size_t i = 0; (value = pt_parts_constant(parts, i)); i++)
        if (is_allowed(compile, parts, value, true))
            pt_push(&compile->grammar.list,
                    pt_json_constant(&compile->grammar, value, MAX_CONSTANT_DEPTH));
}

static void list_types(compiler *compile, const pt_parts *parts) {
    pt_grammar *grammar = &compile->grammar;
    unsigned types = pt_parts_written_types(&compile->reader, parts);
    if (types & PT_JSON_NULL)
        pt_push(&grammar->list, pt_literal(grammar, "null"));
    if (types & PT_JSON_BOOLEAN)
        pt_push_all(&grammar->list,
                    PT_WORDS(pt_literal(grammar, "true"), pt_literal(grammar, "false")));
    if (types & PT_JSON_NUMBER)
        pt_push(&grammar->list, number(compile, parts, types));
    if (types & PT_JSON_STRING)
        pt_push(&grammar->list, string(compile, parts));
    if (types & PT_JSON_ARRAY)
        pt_push(&grammar->list, array(compile, parts));
    if (types & PT_JSON_OBJECT)
        pt_push(&grammar->list, object(compile, parts));
}

// A "oneOf" is an "anyOf" once no value that is written for a branch can match another.
static void list_branches(compiler *compile, const pt_parts *rest, pt_part choice,
                          const json_t *branches) {
    pt_schema_reader *reader = &compile->reader;
    size_t rivals = strcmp(choice.choice, "oneOf") == 0 ? json_array_size(branches) : 0;
    for (size_t i = 0; i < json_array_size(branches); i++) {
        pt_parts branch = *rest;
        pt_parts_add(reader, &branch, json_array_get(branches, i));
        for (size_t j = 0; j < rivals && !branch.impossible; j++) {
            pt_parts rival = {0};
            pt_parts_add(reader, &rival, json_array_get(branches, j));
            if (i != j && !pt_parts_are_apart(reader, &branch, &rival))
                pt_schema_refuse(reader, choice.schema,
                                 "\"oneOf\" cannot be enforced, since a value may match both "
                                 "branch %zu and branch %zu; use \"anyOf\"",
                                 i, j);
        }
        pt_push(&compile->grammar.list, rule_for(compile, &branch));
    }
}

static pt_expression value_of(compiler *compile, pt_parts parts) {
    size_t start = compile->grammar.list.count;
    pt_part choice;
    const json_t *branches = pt_parts_take_choice(&parts, &choice);
    if (branches)
        list_branches(compile, &parts, choice, branches);
    else if (pt_parts_have_constants(&parts))
        list_constants(compile, &parts);
    else
        list_types(compile, &parts);
    return pt_choice_from(&compile->grammar, start);
}

static bool compile_all(compiler *compile, const json_t *schema, pt_expression *root) {
    pt_grammar *grammar = &compile->grammar;
    pt_parts parts = {0};
    compile->character = pt_json_any_character(grammar);
    compile->integer = pt_json_integers(grammar, pt_parts_interval(&parts), 1);
    compile->number = pt_json_numbers(grammar, pt_parts_interval(&parts));
    pt_parts_add(&compile->reader, &parts, schema);
    *root = rule_for(compile, &parts);
    for (pt_expression rule = 0; rule < pt_grammar_size(grammar); rule++) {
        pt_node node = pt_node_of(grammar, rule);
        if (node.kind == PT_RULE && node.items[0] == PT_UNDEFINED)
            pt_define(grammar, rule, value_of(compile, parts_of(node.key)));
        if (compile->reader.failed || !pt_grammar_check(grammar, compile->reader.error))
            return false;
    }
    return true;
}

static bool check_rules(compiler *compile, const uint8_t *flags, pt_expression root) {
    pt_schema_reader *reader = &compile->reader;
    for (size_t i = 0; i < pt_grammar_size(&compile->grammar); i++)
        if (!(flags[i] & PT_ADVANCES))
            pt_schema_refuse(reader, reader->document, "its \"$ref\"s form a cycle on one value");
    if (!(flags[root] & PT_ENDS))
        pt_schema_refuse(reader, reader->document, "no value that can be written satisfies it");
    return !reader->failed;
}

bool pt_schema_add_rule(pt_buffer *grammar, const char *name, const json_t *schema,
                        const json_t *document, pt_error *error) {
    compiler compile = {.reader = {.document = document, .error = error}};
    pt_expression root;
    uint8_t *flags =
        pt_grammar_open(&compile.grammar, error) && compile_all(&compile, schema, &root)
            ? pt_grammar_analyze(&compile.grammar, error)
            : NULL;
    bool added = flags && check_rules(&compile, flags, root) &&
                 pt_gbnf_write(&compile.grammar, flags, root, name, grammar, error);
    free(flags);
    pt_grammar_close(&compile.grammar);
    return added;
}
