#include "tune/model_state.h"

#include <math.h>

#include "store/library/model_name.h"
#include "tune/applied.h"
#include "tune/fit_setup.h"

json_t *pt_model_siblings(const json_t *library, const char *name) {
    pt_span model = pt_model_name_split(pt_span_of(name)).model;
    json_t *names = json_array();
    for (size_t i = 0; i < json_array_size(library); i++) {
        json_t *other = json_object_get(json_array_get(library, i), "name");
        pt_span its = pt_model_name_split(pt_json_span(other)).model;
        if (!pt_span_is(pt_json_span(other), name) && its.size == model.size &&
            strncasecmp(its.data, model.data, model.size) == 0)
            json_array_append(names, other);
    }
    return names;
}

static json_t *describe_details(const pt_setup *setup, const pt_fit_report *report) {
    pt_backend_choice setting = {0};
    pt_error ignored; // Choosing the setup has read the same rows.
    if (setup)
        pt_backend_choice_load(setup->folders.data.text, &setup->model, &setting, &ignored);
    json_t *tunes =
        setup ? pt_applied_history(setup->model.path.text, false, NULL, &ignored) : NULL;
    return json_pack("{so? so so so}", "fit",
                     report ? pt_fit_report_json(report, &setup->model) : NULL, "layers",
                     pt_json_count(report ? report->layers : 0, report), "backend_setting",
                     pt_backend_choice_json(&setting), "tunes", tunes ? tunes : json_array());
}

void pt_model_state_add(json_t *model, const json_t *library, const pt_overrides *overrides,
                        bool in_detail) {
    pt_error problem = {0};
    pt_model_file file;
    pt_setup setup;
    pt_fit_report report;
    bool chosen = pt_model_file_find(&file, pt_json_span_at(model, "path").data, NULL, &problem) &&
                  pt_setup_choose(&setup, &file, overrides, &problem);
    bool judged =
        chosen && pt_fit_report_make(&report, &setup, pt_fit_leeway_of(overrides), &problem);
    if (judged)
        problem = report.runs ? (pt_error){0} : report.remark;
    bool tuned = chosen && setup.tuned;
    json_object_update_new(
        model,
        json_pack("{so ss? so? sb so so}", "siblings",
                  pt_model_siblings(library, pt_json_span_at(model, "name").data), "verdict",
                  judged && report.memory.total_bytes ? pt_fit_verdict_name(report.used.verdict)
                                                      : NULL,
                  "backend",
                  judged ? pt_json_text(pt_backend_describe(&setup.config.backend).text) : NULL,
                  "tuned", tuned, "tuned_tokens_per_second",
                  pt_json_real(tuned && setup.tuned_rate > 0 ? setup.tuned_rate : NAN), "problem",
                  pt_json_text(problem.message)));
    if (in_detail)
        json_object_update_new(model,
                               describe_details(chosen ? &setup : NULL, judged ? &report : NULL));
}
