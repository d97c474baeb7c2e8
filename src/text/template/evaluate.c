#include "text/template/evaluate.h"

// Keeps the temporaries of a rare case off the stack of a function that recurses.
#define OUT_OF_LINE __attribute__((noinline))

static void push(tpl_run *run, tpl_value name, tpl_value value) {
    if (run->argument_count == TPL_MAX_ARGUMENTS)
        tpl_fail(run, "calls have more than %d arguments", TPL_MAX_ARGUMENTS);
    run->arguments[run->argument_count++] = (tpl_entry){name, value};
}

OUT_OF_LINE static void push_all(tpl_run *run, tpl_operator stars, const tpl_value *value) {
    tpl_value keys = tpl_iterate(run, *value);
    const tpl_table *table = stars == TPL_POWER ? tpl_need(run, *value, TPL_DICT).table : NULL;
    tpl_spend(run, keys.size);
    for (size_t i = 0; i < keys.size; i++)
        push(run, table ? tpl_need(run, tpl_at(keys, i), TPL_STRING) : TPL_NO_VALUE,
             table ? table->entries[i].value : tpl_at(keys, i));
}

OUT_OF_LINE static void call_value(tpl_run *run, const tpl_node *step, tpl_value *value,
                                   tpl_arguments arguments) {
    const tpl_builtin *builtin;
    if (step->kind != TPL_NODE_CALL)
        builtin = tpl_need_builtin(run, step->builtin, step->kind == TPL_NODE_TEST,
                                   tpl_span(step->value));
    else if (value->kind == TPL_METHOD)
        builtin = tpl_unbind(run, value);
    else if (value->kind == TPL_FUNCTION)
        builtin = value->function;
    else
        tpl_cannot(run, "call", *value);
    *value = tpl_invoke(run, builtin, *value, arguments);
}

OUT_OF_LINE static void call(tpl_run *run, tpl_frame *frame, const tpl_node *step,
                             tpl_value *value) {
    tpl_descend(run);
    size_t base = run->argument_count;
    for (const tpl_node *node = step->first; node; node = node->next) {
        bool wrapped = node->kind == TPL_NODE_KEYWORD || node->kind == TPL_NODE_SPREAD;
        tpl_value argument = tpl_evaluate(run, frame, wrapped ? node->first : node);
        if (node->kind == TPL_NODE_SPREAD)
            push_all(run, node->operation, &argument);
        else
            push(run, wrapped ? node->value : TPL_NO_VALUE, argument);
    }
    run->line = step->line;
    tpl_arguments arguments = {run->arguments + base, run->argument_count - base};
    if (step->kind == TPL_NODE_CALL && value->kind == TPL_MACRO)
        *value = tpl_call_macro(run, value->macro, arguments);
    else
        call_value(run, step, value, arguments);
    run->argument_count = base;
    tpl_ascend(run);
}

OUT_OF_LINE static void slice(tpl_run *run, tpl_frame *frame, const tpl_node *step,
                              tpl_value *value) {
    tpl_value start = tpl_evaluate(run, frame, step->first);
    tpl_value stop = tpl_evaluate(run, frame, step->first->next);
    *value = tpl_slice(run, *value, start, stop, tpl_evaluate(run, frame, step->last));
}

OUT_OF_LINE static bool compare(tpl_run *run, tpl_frame *frame, const tpl_node *step,
                                tpl_value *left) {
    for (const tpl_node *link = step->first; link; link = link->next) {
        tpl_value right = tpl_evaluate(run, frame, link->first);
        if (!tpl_compare(run, link->operation, *left, right))
            return false;
        *left = right;
    }
    return true;
}

// The steps that need no more than one operand.
OUT_OF_LINE static void combine(tpl_run *run, const tpl_node *step, tpl_value *value,
                                const tpl_value *operand) {
    run->line = step->line;
    if (step->kind == TPL_NODE_ATTRIBUTE)
        *value = tpl_attribute(run, *value, step->value);
    else if (step->kind == TPL_NODE_ITEM)
        *value = tpl_item(run, *value, *operand);
    else if (step->kind == TPL_NODE_NOT)
        *value = tpl_boolean(!tpl_truth(*value));
    else if (step->kind == TPL_NODE_OPERATOR)
        *value = tpl_calculate(run, step->operation, *value, *operand);
    else if (tpl_is_number(*value))
        *value = tpl_calculate(run, TPL_MULTIPLY, *value,
                               tpl_integer(step->operation == TPL_ADD ? 1 : -1));
    else
        tpl_cannot(run, "put a sign before", *value);
}

static void apply(tpl_run *run, tpl_frame *frame, const tpl_node *step, tpl_value *value) {
    tpl_spend(run, 1);
    if (step->kind == TPL_NODE_CALL || step->kind == TPL_NODE_FILTER ||
        step->kind == TPL_NODE_TEST) {
        call(run, frame, step, value);
    } else if (step->kind == TPL_NODE_SLICE) {
        slice(run, frame, step, value);
    } else if (step->kind == TPL_NODE_COMPARISON) {
        *value = tpl_boolean(compare(run, frame, step, value));
    } else if (step->kind == TPL_NODE_OPERATOR && step->operation >= TPL_AND) {
        if (tpl_truth(*value) == (step->operation == TPL_AND))
            *value = tpl_evaluate(run, frame, step->first);
    } else {
        tpl_value operand = step->first ? tpl_evaluate(run, frame, step->first) : TPL_NO_VALUE;
        combine(run, step, value, &operand);
    }
}

OUT_OF_LINE static tpl_value make_list(tpl_run *run, tpl_frame *frame, const tpl_node *node) {
    size_t count = 0;
    for (const tpl_node *item = node->first; item; item = item->next)
        count++;
    tpl_value list = tpl_list(run, count);
    tpl_value *items = tpl_items(list);
    for (const tpl_node *item = node->first; item; item = item->next)
        *items++ = tpl_evaluate(run, frame, item);
    list.kind = node->kind == TPL_NODE_LIST ? TPL_LIST : TPL_TUPLE;
    return list;
}

OUT_OF_LINE static tpl_value make_dict(tpl_run *run, tpl_frame *frame, const tpl_node *node) {
    tpl_value dict = tpl_dict(run, 0);
    for (const tpl_node *item = node->first; item; item = item->next->next) {
        tpl_value key = tpl_evaluate(run, frame, item);
        tpl_put(run, dict.table, key, tpl_evaluate(run, frame, item->next));
    }
    return dict;
}

tpl_value tpl_evaluate(tpl_run *run, tpl_frame *frame, const tpl_node *node) {
    run->line = node->line;
    tpl_descend(run);
    tpl_value value;
    if (node->kind == TPL_NODE_CONSTANT) {
        value = node->value;
    } else if (node->kind == TPL_NODE_NAME) {
        value = *tpl_variable(frame, node->place);
    } else if (node->kind == TPL_NODE_CHAIN) {
        value = tpl_evaluate(run, frame, node->first);
        for (const tpl_node *step = node->first->next; step; step = step->next)
            apply(run, frame, step, &value);
    } else if (node->kind == TPL_NODE_CONDITION) {
        value = tpl_evaluate(run, frame, node->first);
        value = tpl_evaluate(run, frame, tpl_truth(value) ? node->first->next : node->last);
    } else if (node->kind == TPL_NODE_CAPTURE) {
        size_t written = tpl_written(run);
        tpl_execute_scope(run, frame, node->first);
        value = tpl_take(run, written);
    } else if (node->kind == TPL_NODE_MACRO) {
        tpl_macro *macro = tpl_allocate(run, sizeof *macro);
        *macro = (tpl_macro){node, frame};
        value = (tpl_value){.kind = TPL_MACRO, .macro = macro};
    } else {
        value = (node->kind == TPL_NODE_DICT ? make_dict : make_list)(run, frame, node);
    }
    tpl_ascend(run);
    return value;
}
