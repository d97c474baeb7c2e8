#include "text/template/evaluate.h"

static tpl_value take_named(tpl_run *run, tpl_table *named, tpl_value name) {
    for (size_t i = 0; i < named->count; i++) {
        tpl_entry entry = named->entries[i];
        if (tpl_equal(run, entry.key, name)) {
            memmove(&named->entries[i], &named->entries[i + 1],
                    (--named->count - i) * sizeof entry);
            return entry.value;
        }
    }
    return TPL_NO_VALUE;
}

// Sets the parameters that the call gives, and returns what it gives for each of the macro's own.
__attribute__((noinline)) static tpl_value bind(tpl_run *run, tpl_frame *frame,
                                                const tpl_node *macro, tpl_arguments arguments) {
    tpl_value positional = tpl_positional(run, arguments);
    tpl_value named = tpl_named(run, arguments);
    size_t count = 0;
    const tpl_node *parameter = macro->first->first->first;
    for (const tpl_node *other = parameter; other; other = other->next)
        count++;
    for (size_t i = 0; i < TPL_SPECIAL_COUNT; i++)
        count -= macro->takes[i];

    tpl_value given = tpl_list(run, count);
    tpl_value extra = tpl_part(positional, pt_min(count, positional.size), positional.size);
    size_t special = 0;
    for (size_t i = 0; parameter; i++, parameter = parameter->next) {
        while (i >= count && !macro->takes[special])
            special++;
        tpl_value value = i < count && i < positional.size ? tpl_at(positional, i)
                          : i < count || special == TPL_CALLER
                              ? take_named(run, named.table, parameter->value)
                          : special == TPL_KWARGS ? named
                                                  : extra;
        if (i < count)
            tpl_items(given)[i] = value;
        else
            special++;
        *tpl_variable(frame, parameter->place) =
            tpl_or(value, tpl_undefined(tpl_span(parameter->value)));
    }

    pt_span name = tpl_span(macro->value);
    if (named.table->count && !macro->takes[TPL_KWARGS])
        tpl_fail(run, "the macro '%.*s' cannot take the argument '%.*s'", PT_SPAN_ARGUMENTS(name),
                 PT_SPAN_ARGUMENTS(tpl_span(named.table->entries[0].key)));
    if (extra.size && !macro->takes[TPL_VARARGS])
        tpl_fail(run, "the macro '%.*s' takes %zu arguments, not %u", PT_SPAN_ARGUMENTS(name),
                 count, positional.size);
    return given;
}

tpl_value tpl_call_macro(tpl_run *run, const tpl_macro *macro, tpl_arguments arguments) {
    const tpl_node *scope = macro->node->first;
    tpl_frame *frame = tpl_frame_in(run, macro->frame, macro->node->slot_count);
    tpl_enter(run, frame, scope);
    const tpl_value *given = tpl_items(bind(run, frame, macro->node, arguments));
    size_t i = 0;
    for (const tpl_node *parameter = scope->first->first; parameter;
         parameter = parameter->next, i++)
        if (parameter->first && given[i].kind == TPL_MISSING)
            *tpl_variable(frame, parameter->place) = tpl_evaluate(run, frame, parameter->first);
    size_t written = tpl_written(run);
    tpl_execute(run, frame, scope->last);
    return tpl_take(run, written);
}
