// Filters, tests, methods and global functions, which are all called in one way.
#pragma once

#include "text/template/value.h"

enum { TPL_MAX_PARAMETERS = 4 };

// The key of a positional argument is missing.
typedef struct tpl_arguments {
    const tpl_entry *entries;
    size_t count;
} tpl_arguments;

typedef struct tpl_call {
    tpl_value self;                   // What is filtered or tested, or whose method it is.
    tpl_value at[TPL_MAX_PARAMETERS]; // By parameter; missing if not given.
    tpl_arguments arguments;
    int variant;
} tpl_call;

typedef tpl_value tpl_function(tpl_run *run, const tpl_call *call);

// As `required`: the function reads `arguments` itself.
enum { TPL_ANY = -1 };

// A table of them ends with one that has no name.
typedef struct tpl_builtin {
    const char *name;
    tpl_function *function;
    int variant; // Tells apart those that share a function.
    int required;
    const char *parameters[TPL_MAX_PARAMETERS];
} tpl_builtin;

extern const tpl_builtin tpl_value_filters[], tpl_list_filters[], tpl_tests[], tpl_globals[];

// NULL for an unknown name.
const tpl_builtin *tpl_find_builtin(const tpl_builtin *table, pt_span name);
const tpl_builtin *tpl_find_filter(pt_span name);
const tpl_builtin *tpl_find_test(pt_span name);

// Fails if the search for `name` found nothing. Like Jinja, that waits until a branch needs it.
const tpl_builtin *tpl_need_builtin(tpl_run *run, const tpl_builtin *found, bool is_test,
                                    pt_span name);

// Missing for an unknown name.
tpl_value tpl_method(tpl_run *run, tpl_value owner, pt_span name);

// Turns a method back into its owner.
const tpl_builtin *tpl_unbind(tpl_run *run, tpl_value *method);

tpl_value tpl_invoke(tpl_run *run, const tpl_builtin *builtin, tpl_value self,
                     tpl_arguments arguments);

// As a tuple, and as a dict.
tpl_value tpl_positional(tpl_run *run, tpl_arguments arguments);
tpl_value tpl_named(tpl_run *run, tpl_arguments arguments);

int64_t tpl_integer_or(tpl_run *run, tpl_value argument, int64_t fallback);

// A string as it is, or a number of spaces.
tpl_value tpl_indentation(tpl_run *run, tpl_value width);

tpl_function tpl_to_json;
