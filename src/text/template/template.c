#include "text/template/template.h"

#include <stdlib.h>

#include "text/template/evaluate.h"
#include "text/template/unicode.h"

struct pt_template {
    tpl_arena arena;
    tpl_program program;
};

typedef struct compilation {
    pt_span source;
    tpl_program *program;
} compilation;

typedef struct rendering {
    const tpl_program *program;
    const pt_template_input *input;
} rendering;

static void compile(tpl_run *run, void *context) {
    const compilation *job = context;
    job->program->root = tpl_parse(run, tpl_tokenize(run, job->source));
    tpl_resolve(run, job->program);
}

pt_template *pt_template_compile(pt_span source, pt_error *error) {
    pt_template *template = pt_allocate(1, sizeof *template, error);
    if (!template)
        return NULL;
    pt_marked_text scratch = {0};
    tpl_run run = {.output = &scratch, .error = error};
    bool compiled = tpl_try(&run, compile, &(compilation){source, &template->program});
    pt_marked_text_free(&scratch);
    template->arena = run.arena;
    if (compiled)
        return template;
    pt_template_free(template);
    return NULL;
}

void pt_template_free(pt_template *template) {
    if (template)
        tpl_arena_free(&template->arena);
    free(template);
}

static tpl_value look_up(tpl_run *run, const pt_template_input *input, pt_span name) {
    const json_t *plain = json_object_getn(input->plain, name.data, name.size);
    const json_t *markup = json_object_getn(input->markup, name.data, name.size);
    if (plain || markup)
        return tpl_from_json(run, plain ? plain : markup, plain);
    const tpl_builtin *function = tpl_find_builtin(tpl_globals, name);
    return function ? (tpl_value){.kind = TPL_FUNCTION, .function = function} : tpl_undefined(name);
}

static void render(tpl_run *run, void *context) {
    const rendering *job = context;
    run->arguments = tpl_allocate(run, TPL_MAX_ARGUMENTS * sizeof *run->arguments);
    tpl_frame *frame = tpl_frame_in(run, NULL, job->program->slot_count);
    for (const tpl_symbol *symbol = job->program->globals; symbol; symbol = symbol->next)
        *tpl_variable(frame, symbol->place) = look_up(run, job->input, tpl_span(symbol->name));
    tpl_execute_scope(run, frame, job->program->root);
}

bool pt_template_render(const pt_template *template, const pt_template_input *input,
                        pt_marked_text *output, pt_error *error) {
    tpl_run run = {.output = output, .now = input->now, .error = error};
    size_t written = tpl_written(&run);
    bool rendered = tpl_try(&run, render, &(rendering){&template->program, input});
    if (!rendered)
        tpl_unwrite(&run, written);
    if (!rendered && run.line == 0) // The variables are past a limit.
        error->cause = PT_CAUSE_REQUEST;
    tpl_unicode_free(&run);
    tpl_arena_free(&run.arena);
    return rendered;
}
