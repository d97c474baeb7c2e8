#include "text/template/evaluate.h"

tpl_frame *tpl_frame_in(tpl_run *run, tpl_frame *outer, size_t slot_count) {
    tpl_frame *frame = tpl_allocate(run, sizeof *frame + slot_count * sizeof *frame->slots);
    frame->outer = outer;
    frame->level = outer ? outer->level + 1 : 0;
    return frame;
}

void tpl_enter(tpl_run *run, tpl_frame *frame, const tpl_node *scope) {
    for (const tpl_symbol *symbol = scope->symbols; symbol; symbol = symbol->next) {
        tpl_spend(run, 1);
        frame->slots[symbol->place.slot] = symbol->source
                                               ? *tpl_variable(frame, symbol->source->place)
                                               : tpl_undefined(tpl_span(symbol->name));
    }
}

static void unpack(tpl_run *run, tpl_frame *frame, const tpl_node *targets, tpl_value value) {
    tpl_descend(run);
    tpl_value items = tpl_iterate(run, value);
    size_t count = 0;
    for (const tpl_node *target = targets->first; target; target = target->next, count++)
        if (count < items.size)
            tpl_assign(run, frame, target, tpl_at(items, count));
    if (count != items.size)
        tpl_fail(run, "cannot unpack %u values into %zu names", items.size, count);
    tpl_spend(run, count);
    tpl_ascend(run);
}

void tpl_assign(tpl_run *run, tpl_frame *frame, const tpl_node *target, tpl_value value) {
    if (target->kind == TPL_NODE_NAME) {
        *tpl_variable(frame, target->place) = value;
    } else if (target->kind == TPL_NODE_FIELD) {
        tpl_value owner = *tpl_variable(frame, target->first->place);
        tpl_put(run, tpl_need(run, owner, TPL_NAMESPACE).table, target->value, value);
    } else {
        unpack(run, frame, target, value);
    }
}

static tpl_flow execute_statement(tpl_run *run, tpl_frame *frame, const tpl_node *node) {
    switch (node->kind) {
    case TPL_NODE_OUTPUT:
        tpl_write(run, tpl_evaluate(run, frame, node->first));
        return TPL_GO_ON;
    case TPL_NODE_SET:
        tpl_assign(run, frame, node->last, tpl_evaluate(run, frame, node->first));
        return TPL_GO_ON;
    case TPL_NODE_IF:
        for (const tpl_node *test = node->first; test; test = test->next->next)
            if (tpl_truth(tpl_evaluate(run, frame, test)))
                return tpl_execute(run, frame, test->next);
        return TPL_GO_ON;
    case TPL_NODE_FOR:
        return tpl_execute_loop(run, frame, node);
    case TPL_NODE_WITH:
        tpl_enter(run, frame, node->last);
        tpl_assign(run, frame, node->last->first, tpl_evaluate(run, frame, node->first));
        return tpl_execute(run, frame, node->last->last);
    default:
        return node->kind == TPL_NODE_BREAK ? TPL_BREAK : TPL_CONTINUE;
    }
}

tpl_flow tpl_execute(tpl_run *run, tpl_frame *frame, const tpl_node *block) {
    tpl_descend(run);
    tpl_flow flow = TPL_GO_ON;
    for (const tpl_node *node = block->first; node && flow == TPL_GO_ON; node = node->next)
        flow = execute_statement(run, frame, node);
    tpl_ascend(run);
    return flow;
}

tpl_flow tpl_execute_scope(tpl_run *run, tpl_frame *frame, const tpl_node *scope) {
    tpl_enter(run, frame, scope);
    return tpl_execute(run, frame, scope->last);
}
