// Running the tree: evaluate.c has the expressions, execute.c the statements, and loop.c and
// macro.c the two that keep state.
#pragma once

#include "text/template/builtins.h"
#include "text/template/syntax.h"

// The variables of the template, or of one call of a macro.
typedef struct tpl_frame {
    struct tpl_frame *outer;
    int level;
    tpl_value slots[];
} tpl_frame;

typedef struct tpl_macro {
    const tpl_node *node;
    tpl_frame *frame; // Where it was defined.
} tpl_macro;

typedef enum tpl_flow { TPL_GO_ON, TPL_BREAK, TPL_CONTINUE } tpl_flow;

static inline tpl_value *tpl_variable(tpl_frame *frame, tpl_place place) {
    while (frame->level != place.level)
        frame = frame->outer;
    return &frame->slots[place.slot];
}

tpl_value tpl_evaluate(tpl_run *run, tpl_frame *frame, const tpl_node *node);
tpl_flow tpl_execute(tpl_run *run, tpl_frame *frame, const tpl_node *block);

// `outer` is NULL for the template's.
tpl_frame *tpl_frame_in(tpl_run *run, tpl_frame *outer, size_t slot_count);

// Gives a scope's variables their first values.
void tpl_enter(tpl_run *run, tpl_frame *frame, const tpl_node *scope);
void tpl_assign(tpl_run *run, tpl_frame *frame, const tpl_node *target, tpl_value value);

// Enters and executes a scope that has no parameters.
tpl_flow tpl_execute_scope(tpl_run *run, tpl_frame *frame, const tpl_node *scope);

tpl_flow tpl_execute_loop(tpl_run *run, tpl_frame *frame, const tpl_node *node);
size_t tpl_loop_length(tpl_run *run, struct tpl_loop *loop);
tpl_value tpl_loop_attribute(tpl_run *run, struct tpl_loop *loop, pt_span name);
tpl_function tpl_loop_cycle, tpl_loop_changed;

tpl_value tpl_call_macro(tpl_run *run, const tpl_macro *macro, tpl_arguments arguments);
