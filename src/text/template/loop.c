#include "text/template/evaluate.h"

typedef struct tpl_loop {
    tpl_value items; // Those that have passed the test so far, or all if there is none.
    size_t index;
    tpl_value changed; // The last arguments of loop.changed.

    const tpl_node *test; // A scope, or NULL.
    tpl_frame *frame;
    tpl_value candidates;
    size_t tested;
} tpl_loop;

// An item is tested only when it is needed, since the test may read what the body sets.
static bool has_item(tpl_run *run, tpl_loop *loop, size_t index) {
    tpl_descend(run);
    while (loop->test && index >= loop->items.size && loop->tested < loop->candidates.size) {
        tpl_value item = tpl_at(loop->candidates, loop->tested++);
        tpl_enter(run, loop->frame, loop->test);
        tpl_assign(run, loop->frame, loop->test->first->first, item);
        if (tpl_truth(tpl_evaluate(run, loop->frame, loop->test->last)))
            tpl_append(run, &loop->items, item);
    }
    tpl_ascend(run);
    return index < loop->items.size;
}

tpl_flow tpl_execute_loop(tpl_run *run, tpl_frame *frame, const tpl_node *node) {
    const tpl_node *body = node->first->next;
    const tpl_node *otherwise = body->next;
    tpl_value source = tpl_evaluate(run, frame, node->first);
    tpl_loop *loop = tpl_allocate(run, sizeof *loop);
    loop->test = otherwise->next;
    loop->frame = frame;
    loop->candidates = tpl_iterate(run, source);
    loop->items = loop->test ? tpl_list(run, 0) : loop->candidates;
    if (source.kind == TPL_ITERATOR)
        source.iterator->in_loop = true;

    // Jinja runs `else` unless some pass reached the end of the body.
    bool finished_pass = false;
    tpl_flow flow = TPL_GO_ON;
    tpl_descend(run);
    for (size_t i = 0; flow != TPL_BREAK && has_item(run, loop, i); i++) {
        loop->index = i;
        tpl_enter(run, frame, body);
        tpl_assign(run, frame, body->first->first, tpl_at(loop->items, i));
        *tpl_variable(frame, body->first->last->place) =
            (tpl_value){.kind = TPL_LOOP, .loop = loop};
        flow = tpl_execute(run, frame, body->last);
        finished_pass |= flow == TPL_GO_ON;
    }
    if (source.kind == TPL_ITERATOR)
        source.iterator->in_loop = flow == TPL_BREAK;
    flow = finished_pass ? TPL_GO_ON : tpl_execute_scope(run, frame, otherwise);
    tpl_ascend(run);
    return flow;
}

size_t tpl_loop_length(tpl_run *run, tpl_loop *loop) {
    has_item(run, loop, SIZE_MAX);
    return loop->items.size;
}

tpl_value tpl_loop_attribute(tpl_run *run, tpl_loop *loop, pt_span name) {
    size_t index = loop->index;
    if (pt_span_is(name, "index0") || pt_span_is(name, "index"))
        return tpl_integer((int64_t)index + pt_span_is(name, "index"));
    if (pt_span_is(name, "first"))
        return tpl_boolean(index == 0);
    if (pt_span_is(name, "last"))
        return tpl_boolean(!has_item(run, loop, index + 1));
    if (pt_span_is(name, "length"))
        return tpl_integer((int64_t)tpl_loop_length(run, loop));
    if (pt_span_is(name, "revindex0") || pt_span_is(name, "revindex"))
        return tpl_integer((int64_t)(tpl_loop_length(run, loop) - index) -
                           pt_span_is(name, "revindex0"));
    if (pt_span_is(name, "depth0") || pt_span_is(name, "depth"))
        return tpl_integer(pt_span_is(name, "depth"));
    if (pt_span_is(name, "previtem") && index > 0)
        return tpl_at(loop->items, index - 1);
    if (pt_span_is(name, "nextitem") && has_item(run, loop, index + 1))
        return tpl_at(loop->items, index + 1);
    return TPL_NO_VALUE;
}

tpl_value tpl_loop_cycle(tpl_run *run, const tpl_call *call) {
    tpl_value choices = tpl_positional(run, call->arguments);
    if (choices.size == 0)
        tpl_fail(run, "loop.cycle needs an argument");
    return tpl_at(choices, call->self.loop->index % choices.size);
}

tpl_value tpl_loop_changed(tpl_run *run, const tpl_call *call) {
    tpl_value last = call->self.loop->changed;
    call->self.loop->changed = tpl_positional(run, call->arguments);
    return tpl_boolean(!tpl_equal(run, last, call->self.loop->changed));
}
