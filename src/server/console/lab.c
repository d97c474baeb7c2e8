// Results.
#include "lab/result_files.h"
#include "lab/view.h"
#include "server/console/call.h"

static json_t *show_lab(pt_call *call) {
    return pt_lab_view(&call->database, false, call->error);
}

static json_t *show_result(pt_call *call) {
    json_t *result = pt_results_get(&call->database, call->id, call->error);
    pt_buffer text = {0};
    // With all its digits, so that importing it again finds it there.
    if (result)
        pt_json_write(&text, result, JSON_INDENT(1) | PT_RESULT_PRECISION);
    if (result && pt_buffer_check(&text, call->error))
        pt_exchange_answer(call->exchange, 200, PT_JSON_TYPE, pt_buffer_span(&text));
    pt_buffer_free(&text);
    json_decref(result);
    return NULL;
}

static json_t *import(pt_call *call) {
    pt_buffer *body = &call->exchange->body;
    if (body->size)
        pt_buffer_cut(body, pt_tidy_text(body->data, body->size));
    pt_result_entry entry;
    if (pt_results_import_text(&call->database, pt_buffer_span(body), &entry, call->error))
        return json_pack("{sI sb}", "number", (json_int_t)entry.number, "added", entry.added);
    pt_error_prefix(call->error, "cannot import the file");
    return NULL;
}

const pt_console_route pt_lab_routes[] = {
    {"GET", "/api/lab", .handle = show_lab, .uses_database = true},
    {"GET", "/api/results/*", .handle = show_result, .has_id = true, .uses_database = true},
    {"POST", "/api/results", .handle = import, .max_bytes = PT_MAX_RESULT_BYTES,
     .uses_database = true},
    {0},
};
