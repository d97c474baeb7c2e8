#include "chat/builtin/tools.h"

#include <time.h>

#include "chat/builtin/calculator.h"

#define CALCULATOR "calculate"
#define CLOCK "get_date_time"

// Every chat pays for these words, so they are few.
json_t *pt_builtin_tools(void) {
    return json_loads(
        "[{\"type\": \"function\", \"function\": {\"name\": \"" CALCULATOR "\","
        " \"description\": \"Evaluate an arithmetic expression exactly.\","
        " \"parameters\": {\"type\": \"object\", \"properties\": {\"expression\":"
        " {\"type\": \"string\", \"description\": \"Such as (1.5 + 2) * 3^2 / sqrt(16)\"}},"
        " \"required\": [\"expression\"]}}},"
        " {\"type\": \"function\", \"function\": {\"name\": \"" CLOCK "\","
        " \"description\": \"Get the current date and time.\","
        " \"parameters\": {\"type\": \"object\", \"properties\": {}}}}]",
        0, NULL);
}

static bool tell_time(pt_buffer *result, pt_error *error) {
    struct tm now;
    char text[80];
    tzset();
    if (!localtime_r(&(time_t){time(NULL)}, &now) ||
        !strftime(text, sizeof text, "%A, %Y-%m-%d %H:%M:%S %z", &now))
        return PT_FAIL(error, "the clock cannot be read");
    pt_buffer_add_text(result, text);
    return true;
}

static bool run(const json_t *function, pt_buffer *result, pt_error *error) {
    pt_span name = pt_json_span_at(function, "name");
    if (pt_span_is(name, CLOCK))
        return tell_time(result, error);
    if (!pt_span_is(name, CALCULATOR))
        return PT_FAIL(error, "the only tools are " CALCULATOR " and " CLOCK);
    const json_t *expression =
        json_object_get(json_object_get(function, "arguments"), "expression");
    return json_is_string(expression) ? pt_calculate(pt_json_span(expression), result, error)
                                      : PT_FAIL(error, "'expression' must be a string");
}

json_t *pt_builtin_tool_answer(const json_t *call) {
    const json_t *function = json_object_get(call, "function");
    pt_buffer result = {0};
    pt_error error;
    if (!run(function, &result, &error))
        pt_buffer_print(&result, "error: %s", error.message);
    json_t *answer = json_pack(
        "{s:s, s:o, s:O, s:O}", "role", "tool", "content", pt_json_text(result.data),
        "tool_call_id", json_object_get(call, "id"), "name", json_object_get(function, "name"));
    pt_buffer_free(&result);
    return answer;
}
