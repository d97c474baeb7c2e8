#include "text/template/run.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { BLOCK_BYTES = 32 << 10 };

typedef struct tpl_block {
    struct tpl_block *next;
    alignas(max_align_t) char bytes[];
} tpl_block;

bool tpl_try(tpl_run *run, void (*job)(tpl_run *, void *), void *context) {
    run->stack_top = (uintptr_t)__builtin_frame_address(0);
    if (setjmp(run->escape))
        return false;
    job(run, context);
    return true;
}

void tpl_fail(tpl_run *run, const char *format, ...) {
    char message[sizeof run->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    pt_error_set(run->error, "%s", message);
    if (run->line)
        pt_error_prefix(run->error, "line %d", run->line);
    longjmp(run->escape, 1);
}

void tpl_refuse(tpl_run *run, pt_span message) {
    (void)PT_REFUSE(run->error, PT_CAUSE_REQUEST, "%.*s", (int)message.size, message.data);
    longjmp(run->escape, 1);
}

static char *add_block(tpl_run *run, size_t size) {
    tpl_arena *arena = &run->arena;
    if (size > TPL_MAX_MEMORY_BYTES - arena->total)
        tpl_fail(run, "the template needs more than %d MB of memory", TPL_MAX_MEMORY_BYTES >> 20);
    tpl_block *block = pt_allocate(1, sizeof *block + size, run->error);
    if (!block)
        longjmp(run->escape, 1);
    block->next = arena->blocks;
    arena->blocks = block;
    arena->total += size;
    return block->bytes;
}

void *tpl_allocate(tpl_run *run, size_t size) {
    tpl_arena *arena = &run->arena;
    size = pt_round_up(pt_max(size, 1), alignof(max_align_t));
    if (size > BLOCK_BYTES / 8)
        return add_block(run, size);
    if (size > arena->free_size) {
        arena->free = add_block(run, BLOCK_BYTES);
        arena->free_size = BLOCK_BYTES;
    }
    arena->free_size -= size;
    return arena->free + arena->free_size;
}

void tpl_arena_free(tpl_arena *arena) {
    for (tpl_block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
}

void pt_marked_text_add(pt_marked_text *marked, pt_span bytes, bool plain) {
    size_t start = marked->plain.size;
    pt_buffer_add(&marked->text, bytes);
    pt_buffer_add(&marked->plain, bytes);
    if (!marked->plain.failed)
        memset(marked->plain.data + start, plain, bytes.size);
}

void pt_marked_text_free(pt_marked_text *marked) {
    pt_buffer_free(&marked->text);
    pt_buffer_free(&marked->plain);
}

void tpl_check_text_size(tpl_run *run, size_t size) {
    if (size > TPL_MAX_TEXT_BYTES)
        tpl_fail(run, "the template makes a text of more than %d MB", TPL_MAX_TEXT_BYTES >> 20);
}

static void before_writing(tpl_run *run, size_t size) {
    tpl_spend(run, 3 + size / TPL_COPIED_PER_STEP);
    tpl_check_text_size(run, tpl_written(run) + size);
}

static void after_writing(tpl_run *run) {
    if (!pt_buffer_check(&run->output->text, run->error) ||
        !pt_buffer_check(&run->output->plain, run->error))
        longjmp(run->escape, 1);
}

void tpl_write_marked(tpl_run *run, pt_span bytes, const char *marks) {
    before_writing(run, bytes.size);
    pt_buffer_add(&run->output->text, bytes);
    pt_buffer_add(&run->output->plain, (pt_span){marks, bytes.size});
    after_writing(run);
}

void tpl_write_bytes(tpl_run *run, pt_span bytes, bool plain) {
    before_writing(run, bytes.size);
    pt_marked_text_add(run->output, bytes, plain);
    after_writing(run);
}

void tpl_write_markup(tpl_run *run, const char *text) {
    tpl_write_bytes(run, pt_span_of(text), false);
}

void tpl_write_format(tpl_run *run, bool plain, const char *format, ...) {
    char text[512]; // Enough for the largest float with a hundred decimals.
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    tpl_spend(run, 16 + 3 * strlen(text));
    tpl_write_bytes(run, pt_span_of(text), plain);
}

void tpl_unwrite(tpl_run *run, size_t start) {
    pt_buffer_cut(&run->output->text, start);
    pt_buffer_cut(&run->output->plain, start);
}
