// Jinja decides what a name means before it runs. A scope that sets a name gets a variable of its
// own, which starts as a copy of the outer one. Inner scopes see all the variables of the outer
// ones, even those that are set further down, so they are resolved after them.
#include "text/template/syntax.h"

typedef struct scope {
    tpl_node *node;
    const struct scope *outer;
    int level;
    uint32_t *slot_count; // Of its frame.
    struct scope *next;   // To be resolved.
} scope;

typedef struct resolver {
    tpl_run *run;
    tpl_program *program;
    scope *current, *last;
} resolver;

static const tpl_symbol *find(tpl_run *run, const tpl_symbol *symbol, tpl_value name) {
    while (symbol && !tpl_equal(run, symbol->name, name))
        symbol = symbol->next;
    return symbol;
}

static const tpl_symbol *find_visible(tpl_run *run, const scope *from, tpl_value name) {
    const tpl_symbol *symbol = NULL;
    for (; from && !symbol; from = from->outer)
        symbol = find(run, from->node->symbols, name);
    return symbol;
}

static const tpl_symbol *add_symbol(tpl_run *run, const tpl_symbol **list, tpl_symbol symbol) {
    symbol.next = *list;
    *list = memcpy(tpl_allocate(run, sizeof symbol), &symbol, sizeof symbol);
    return *list;
}

static const tpl_symbol *global(resolver *state, tpl_value name) {
    tpl_program *program = state->program;
    const tpl_symbol *symbol = find(state->run, program->globals, name);
    return symbol ? symbol
                  : add_symbol(state->run, &program->globals,
                               (tpl_symbol){.name = name, .place = {0, program->slot_count++}});
}

static const tpl_symbol *declare(resolver *state, tpl_value name, const tpl_symbol *source) {
    scope *current = state->current;
    tpl_place place = {current->level, (*current->slot_count)++};
    return add_symbol(state->run, &current->node->symbols,
                      (tpl_symbol){.name = name, .place = place, .source = source});
}

static void resolve_read(resolver *state, tpl_node *name) {
    const tpl_symbol *symbol = find_visible(state->run, state->current, name->value);
    name->place =
        (symbol ? symbol : declare(state, name->value, global(state, name->value)))->place;
}

// Only a name that may stay unset, being in an `if`, falls back on the caller's variable.
static void resolve_target(resolver *state, tpl_node *target, bool in_branch) {
    if (target->kind == TPL_NODE_FIELD) {
        resolve_read(state, target->first);
    } else if (target->kind == TPL_NODE_TUPLE) {
        for (tpl_node *item = target->first; item; item = item->next)
            resolve_target(state, item, in_branch);
    } else {
        const tpl_symbol *symbol = find(state->run, state->current->node->symbols, target->value);
        if (!symbol) {
            const tpl_symbol *source =
                find_visible(state->run, state->current->outer, target->value);
            symbol = declare(state, target->value,
                             source || !in_branch ? source : global(state, target->value));
        }
        target->place = symbol->place;
    }
}

static void postpone(resolver *state, tpl_node *node, int level, uint32_t *slot_count) {
    scope *inner = tpl_allocate(state->run, sizeof *inner);
    *inner = (scope){.node = node, .outer = state->current, .level = level};
    inner->slot_count = slot_count;
    state->last->next = inner;
    state->last = inner;
}

static void resolve(resolver *state, tpl_node *node, bool in_branch) {
    state->run->line = node->line;
    tpl_descend(state->run);
    if (node->kind == TPL_NODE_NAME) {
        resolve_read(state, node);
    } else if (node->kind == TPL_NODE_SET) {
        resolve(state, node->first, in_branch);
        resolve_target(state, node->last, in_branch);
    } else if (node->kind == TPL_NODE_SCOPE) {
        postpone(state, node, state->current->level, state->current->slot_count);
    } else if (node->kind == TPL_NODE_MACRO) {
        if (state->current->level == TPL_MAX_MACRO_NESTING)
            tpl_fail(state->run, "macros are defined more than %d deep", TPL_MAX_MACRO_NESTING);
        postpone(state, node->first, state->current->level + 1, &node->slot_count);
    } else {
        for (tpl_node *child = node->first; child; child = child->next)
            resolve(state, child, in_branch || node->kind == TPL_NODE_IF);
    }
    tpl_ascend(state->run);
}

void tpl_resolve(tpl_run *run, tpl_program *program) {
    scope root = {.node = program->root, .slot_count = &program->slot_count};
    for (resolver state = {run, program, &root, &root}; state.current;
         state.current = state.current->next) {
        tpl_node *parameters = state.current->node->first;
        resolve_target(&state, parameters, false);
        for (tpl_node *parameter = parameters->first; parameter; parameter = parameter->next)
            if (parameter->kind == TPL_NODE_NAME && parameter->first)
                resolve(&state, parameter->first, false);
        resolve(&state, parameters->next, false);
    }
}
