// Renders templates for the Python tests. Each line of input is a JSON object with `template`,
// `markup`, `plain` and `now`. Each line of output has `text` and `marks`, with a digit for each
// byte, or `error` and whether it was `raised`.
#include <stdlib.h>

#include "text/template/template.h"

static json_t *render(const json_t *request) {
    pt_template_input input = {json_object_get(request, "markup"),
                               json_object_get(request, "plain"),
                               (time_t)pt_json_number_at(request, "now")};
    pt_error error;
    pt_marked_text output = {0};
    pt_template *template = pt_template_compile(pt_json_span_at(request, "template"), &error);
    json_t *answer;
    if (template && pt_template_render(template, &input, &output, &error)) {
        for (size_t i = 0; i < output.plain.size; i++)
            output.plain.data[i] += '0';
        answer = json_pack("{s:s%, s:s}", "text", pt_buffer_span(&output.text).data,
                           output.text.size, "marks", pt_buffer_span(&output.plain).data);
    } else {
        answer = json_pack("{s:o, s:b}", "error", pt_json_text(error.message), "raised",
                           error.cause == PT_CAUSE_REQUEST);
    }
    pt_template_free(template);
    pt_marked_text_free(&output);
    return answer;
}

int main(void) {
    char *line = NULL;
    size_t capacity = 0;
    bool answered = true;
    while (answered && getline(&line, &capacity, stdin) > 0) {
        json_t *request = json_loads(line, JSON_ALLOW_NUL, NULL);
        json_t *answer = request ? render(request) : NULL;
        answered = answer && json_dumpf(answer, stdout, 0) == 0 && putchar('\n') != EOF;
        json_decref(answer);
        json_decref(request);
    }
    free(line);
    return !answered;
}
