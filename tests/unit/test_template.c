// The limits, and broken templates. The Python tests compare what is rendered with Jinja2.
#include <pthread.h>

#include "base/numbers.h"
#include "base/random.h"
#include "support/check.h"
#include "text/template/run.h"

enum { STACK_BYTES = 128 << 10 }; // musl's default.

typedef struct job {
    pt_span source;
    const json_t *plain;
    pt_marked_text output;
    pt_error error;
    bool rendered;
} job;

static void *render(void *context) {
    job *work = context;
    pt_template *template = pt_template_compile(work->source, &work->error);
    work->rendered =
        template && pt_template_render(template, &(pt_template_input){.plain = work->plain},
                                       &work->output, &work->error);
    pt_template_free(template);
    return NULL;
}

static void render_on_small_stack(job *work) {
    pthread_attr_t attributes;
    pthread_t thread;
    assert_int_equal(pthread_attr_init(&attributes), 0);
    assert_int_equal(pthread_attr_setstacksize(&attributes, STACK_BYTES), 0);
    assert_int_equal(pthread_create(&thread, &attributes, render, work), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    pthread_attr_destroy(&attributes);
}

static void assert_refused(const char *source, const char *words) {
    job work = {.source = pt_span_of(source)};
    pt_marked_text_add(&work.output, pt_span_of("kept"), true);
    render_on_small_stack(&work);
    assert_failed_with(work.rendered, &work.error, words);
    assert_string_equal(work.output.text.data, "kept");
    assert_string_equal(work.output.plain.data, "\1\1\1\1");
    pt_marked_text_free(&work.output);
}

static void assert_repeated_refused(const char *start, const char *piece, size_t times,
                                    const char *end, const char *words) {
    pt_buffer source = {0};
    pt_buffer_add_text(&source, start);
    for (size_t i = 0; i < times; i++)
        pt_buffer_add_text(&source, piece);
    pt_buffer_add_text(&source, end);
    assert_refused(source.data, words);
    pt_buffer_free(&source);
}

static void deep_source_is_refused(void **state) {
    (void)state;
    static const char *const nests[][2] = {
        {"{{ ", "("},
        {"{{ ", "["},
        {"{{ ", "{1:"},
        {"{{ ", "-"},
        {"{{ ", "not "},
        {"{{ ", "f("},
        {"{{ ", "a[1:"},
        {"{{ ", "1 if 1 else "},
        {"{{ 1", " if 1"},
        {"{{ ", "1 is eq ["},
        {"{% set ", "("},
        {"", "{% if 1 %}"},
        {"", "{% for a in b %}"},
        {"", "{% macro m() %}"},
        {"", "{% set a %}"},
    };
    for (size_t i = 0; i < PT_COUNT(nests); i++)
        assert_repeated_refused(nests[i][0], nests[i][1], 1000, " }}", "nests too deeply");
}

#define NEST(item, use)                                                                            \
    "{% set o = namespace(a=1, b=2) %}{% for i in range(999) %}"                                   \
    "{% set v = o.a %}{% set o.a = " item " %}{% set v = o.b %}{% set o.b = " item " %}"           \
    "{% endfor %}{{ " use " }}"

static void deep_calls_and_values_are_refused(void **state) {
    (void)state;
    static const char *const sources[] = {
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        "{% macro m(a=m()) %}{% endmacro %}{{ m() }}",
        "{% macro m() %}{% for a in [1] if m() %}{% endfor %}{% endmacro %}{{ m() }}",
        "{% macro m() %}{% set a %}{{ {1: [1][:m()]} }}{% endset %}{% endmacro %}{{ m() }}",
        "{% set o = namespace() %}{% set o.a = o %}{{ o }}",
        NEST("[v]", "o.a"),
        NEST("{1: v}", "o.a|tojson"),
        NEST("{1: v}", "o.a == o.b"),
        NEST("[v]", "o.a < o.b"),
        NEST("(v,)", "{o.a: 1}"),
        NEST("[v]", "o.a|map(*['map'] * 900)"),
    };
    for (size_t i = 0; i < PT_COUNT(sources); i++)
        assert_refused(sources[i], "nests too deeply");
}

static void size_and_work_are_bounded(void **state) {
    (void)state;
    assert_repeated_refused("", "x", TPL_MAX_SOURCE_BYTES + 1, "", "the limit is 524288");
    assert_refused("a\n\xff", "line 2: the template is not UTF-8");
    assert_refused("{{ dict(*range(2000)) }}", "more than 1024 arguments");
    assert_refused("{% set a = 'x' * 999 * 999 %}{% for i in range(99) %}{{ a }}{% endfor %}",
                   "more than 32 MB");
    assert_refused("{% set a = [0] * 999 * 99 %}{{ (a * 999)|length }}", "256 MB of memory");
    assert_refused(
        "{% for i in range(99999) %}{% set a = 1.5 % 2 % 3 % 4 % 5 % 6 % 7 % 8 % 9 %}{% endfor %}",
        "line 1: the template takes more than");
}

static void deep_variables_are_the_requests_fault(void **state) {
    (void)state;
    json_t *plain = json_null();
    for (int i = 0; i < 1000; i++)
        plain = json_pack("{s:o}", "a", plain);
    job work = {.source = pt_span_of("{{ a }}"), .plain = plain};
    render_on_small_stack(&work);
    assert_failed_with(work.rendered, &work.error, "nests too deeply");
    assert_int_equal(work.error.cause, PT_CAUSE_REQUEST);
    json_decref(plain);
}

// Copying what is accumulated at each turn would take gigabytes, far past the limit on memory.
static void accumulating_takes_linear_memory(void **state) {
    (void)state;
    enum { COUNT = 10000 };
    json_t *messages = json_array();
    for (int i = 0; i < COUNT; i++)
        json_array_append_new(messages, json_sprintf("%0100d", i));
    json_t *plain = json_pack("{s:o}", "messages", messages);
    job work = {.plain = plain,
                .source = pt_span_of(
                    "{% set o = namespace(after='', before='', list=[]) %}{% for m in messages %}"
                    "{% if not o.after.endswith('?') %}{% set o.after = o.after + '<' + m ~ '>' "
                    "%}{% endif %}"
                    "{% set o.before = m + o.before %}{% set o.list = o.list + "
                    "[messages[loop.index0:][0]] %}"
                    "{% endfor %}{{ o.after }}{{ o.before }}{{ o.list|join }}")};
    render(&work);
    assert_succeeded(work.rendered, &work.error);
    assert_int_equal(work.output.text.size, COUNT * 302);
    assert_memory_equal(work.output.text.data + COUNT * 102 - 5, "9999>0", 6);
    assert_memory_equal(work.output.plain.data + COUNT * 102 - 5, "\1\1\1\1\0\1", 6);
    assert_memory_equal(work.output.text.data + COUNT * 202 - 104, "0001", 4);
    pt_marked_text_free(&work.output);
    json_decref(plain);
}

static const char *const seeds[] = {
    "{%- set o = namespace(a='', n=0) -%}\n{% for m in ms if m.role != 'x' %}{% set o.a = o.a ~ "
    "m['content'][1:-1]|trim %}{{ loop.cycle(1, 2.5e3) }}{% if loop.last %}{% break %}{% endif %}"
    "{% else %}-{% endfor %}{{ o }}",
    "{% macro m(a, b=[1, (2, 3)]) %}{{ a|tojson(indent=2) }}{{ caller(b) }}{{ varargs }}{{ kwargs "
    "}}"
    "{% endmacro %}{% call(x) m(ms, *[1, 2], **{'k': 0x1f}) %}{{ x * 2 }}{% endcall %}",
    "{{ ms|map(attribute='content')|select('string')|sort(reverse=true)|join('\\u00e9')|indent(2) "
    "}}"
    "{{ ms[0].content.rsplit(' ', 1)[::-1] }}{{ ms[0]|dictsort|first|last|title|truncate(4) }}",
    "{% raw %}{{{% endraw %}{# é #}{% filter upper %}{{ '%s %02d' % ('a', 7 // 2 ** 2) }}{% "
    "endfilter %}"
    "{% with a, b = 'é{}'.format(1)|list %}{{ a.replace('', b) if a is not none }}{% endwith %}"
    "{{ strftime_now('%-d %b') }}{{ '1.5'|float|round(1) }}{{ 'a\nb'.partition('\n') }}",
};

// Deletes a few bytes, or puts a piece of any seed in their place.
static void mutate(pt_random *random, pt_buffer *source) {
    pt_buffer next = {0};
    size_t at = pt_random_next(random) % source->size;
    size_t end = pt_min(at + pt_random_next(random) % 4, source->size);
    const char *seed = seeds[pt_random_next(random) % PT_COUNT(seeds)];
    const char *piece = seed + pt_random_next(random) % strlen(seed);
    pt_buffer_add(&next, (pt_span){source->data, at});
    pt_buffer_add(&next, (pt_span){piece, strnlen(piece, pt_random_next(random) % 8)});
    pt_buffer_add_text(&next, source->data + end);
    pt_buffer_free(source);
    *source = next;
}

static void mutated_templates_render_or_give_a_line(void **state) {
    (void)state;
    enum { ROUNDS = 6000 };
    json_t *plain = json_pack("{s:[{s:s, s:s}, {s:s, s:n}]}", "ms", "role", "user", "content",
                              " Hé 世界 ", "role", "x", "other");
    pt_random random = {1};
    size_t rendered = 0;
    for (size_t i = 0; i < ROUNDS; i++) {
        pt_buffer source = {0};
        pt_buffer_add_text(&source, seeds[i % PT_COUNT(seeds)]);
        for (size_t k = 0; i >= PT_COUNT(seeds) && k <= i % 3; k++)
            mutate(&random, &source);
        job work = {.source = pt_buffer_span(&source), .plain = plain};
        render(&work);
        if (i < PT_COUNT(seeds))
            assert_succeeded(work.rendered, &work.error);
        if (!work.rendered)
            assert_memory_equal(work.error.message, "line ", 5);
        assert_int_equal(work.output.text.size, work.output.plain.size);
        rendered += work.rendered;
        pt_marked_text_free(&work.output);
        pt_buffer_free(&source);
    }
    assert_in_range(rendered, ROUNDS / 20, ROUNDS / 2);
    json_decref(plain);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deep_source_is_refused),
        cmocka_unit_test(deep_calls_and_values_are_refused),
        cmocka_unit_test(size_and_work_are_bounded),
        cmocka_unit_test(deep_variables_are_the_requests_fault),
        cmocka_unit_test(accumulating_takes_linear_memory),
        cmocka_unit_test(mutated_templates_render_or_give_a_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
