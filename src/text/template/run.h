// One compilation or rendering: its memory, its limits and its output.
//
// All memory comes from an arena, so a failure has nothing to undo and jumps straight to tpl_try.
// That keeps error handling out of the rest of the folder.
#pragma once

#include <setjmp.h>
#include <stdint.h>

#include "base/numbers.h"
#include "text/template/template.h"

enum {
    TPL_MAX_SOURCE_BYTES = 512 << 10,
    TPL_MAX_TEXT_BYTES = 32 << 20,
    TPL_MAX_MEMORY_BYTES = 256 << 20,
    TPL_MAX_STEPS = 150 * 1000 * 1000,
    TPL_MAX_DEPTH = 300,
    TPL_MAX_STACK_BYTES = 80 << 10, // Whatever the size of the compiler's frames.
    TPL_MAX_MACRO_NESTING = 16,     // Of definitions, not of calls.
    TPL_MAX_ARGUMENTS = 1024,       // Of all the calls in progress.
};

// A step takes about five nanoseconds. These say how many bytes it copies or searches.
enum { TPL_COPIED_PER_STEP = 32, TPL_SEARCHED_PER_STEP = 4 };

typedef struct tpl_arena {
    struct tpl_block *blocks;
    char *free;
    size_t free_size;
    size_t total;
} tpl_arena;

typedef struct tpl_run {
    tpl_arena arena;
    size_t steps;
    int depth;
    uintptr_t stack_top;
    int line; // 0 outside the template.
    pt_marked_text *output;
    time_t now;
    struct tpl_entry *arguments; // A stack.
    size_t argument_count;
    struct tpl_unicode *unicode; // Made at the first need.
    pt_error *error;
    jmp_buf escape;
} tpl_run;

// Whether `job` returned rather than failed.
bool tpl_try(tpl_run *run, void (*job)(tpl_run *, void *), void *context);

PT_PRINTF(2) _Noreturn void tpl_fail(tpl_run *run, const char *format, ...);

// The request's fault, so it gives no line.
_Noreturn void tpl_refuse(tpl_run *run, pt_span message);

// Zeroed.
void *tpl_allocate(tpl_run *run, size_t size);
void tpl_arena_free(tpl_arena *arena);

static inline void tpl_spend(tpl_run *run, size_t steps) {
    run->steps += steps;
    if (run->steps > TPL_MAX_STEPS)
        tpl_fail(run, "the template takes more than %d steps", TPL_MAX_STEPS);
}

// Every recursive function is between these two.
static inline void tpl_descend(tpl_run *run) {
    tpl_spend(run, 1);
    if (++run->depth > TPL_MAX_DEPTH ||
        (uintptr_t)__builtin_frame_address(0) < run->stack_top - TPL_MAX_STACK_BYTES)
        tpl_fail(run, "the template or its data nests too deeply, at %d levels", run->depth);
}

static inline void tpl_ascend(tpl_run *run) {
    run->depth--;
}

void tpl_check_text_size(tpl_run *run, size_t size);

// The end of the output is also where strings are built: note its size, write, then tpl_take.
static inline size_t tpl_written(const tpl_run *run) {
    return run->output->text.size;
}

void tpl_write_marked(tpl_run *run, pt_span bytes, const char *marks);
void tpl_write_bytes(tpl_run *run, pt_span bytes, bool plain);
void tpl_write_markup(tpl_run *run, const char *text);
PT_PRINTF(3) void tpl_write_format(tpl_run *run, bool plain, const char *format, ...);

// Drops what was written from `start` on.
void tpl_unwrite(tpl_run *run, size_t start);
