#include "phone/app.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/http.h"
#include "phone/transfer.h"

#define PACKAGE "dev.palmtune"
#define ACTIVITY (PACKAGE "/.ConsoleActivity")
#define SERVICE (PACKAGE "/.ProgramService")
#define INBOX                                                                                      \
    "/sdcard/Android/data/" PACKAGE "/files" // The app imports the models that appear here.

enum { START_SECONDS = 30, IMPORT_SECONDS = 600, STALL_SECONDS = 60 };

#define POLL_SECONDS 0.5 // Each poll takes a little from the cores that are being measured.

// Empty if the app is not installed.
static bool find_package(pt_adb *adb, pt_path *apk, const pt_progress *progress, pt_error *error) {
    static const char label[] = "package:";
    char *answer = pt_adb_ask(adb, PT_WORDS("pm", "path", PACKAGE), progress, error);
    if (!answer)
        return false;
    const char *path = strstr(answer, label) == answer ? answer + strlen(label) : "";
    *apk = pt_system_format("%.*s", (int)strcspn(path, "\n"), path);
    free(answer);
    return true;
}

// Or the app's question would take the focus from the run. Android 12 and older have no such
// permission, and some makers let adb grant none, so a refusal is no failure.
static bool allow_notifications(pt_adb *adb, const pt_progress *progress, pt_error *error) {
    return pt_adb_ask_briefly(
        adb, PT_WORDS("pm", "grant", PACKAGE, "android.permission.POST_NOTIFICATIONS"), progress,
        &(pt_adb_answer){0}, error);
}

bool pt_phone_app_install(pt_adb *adb, const char *apk, const pt_notes *notes,
                          const pt_progress *progress, pt_error *error) {
    static const char copy[] = PT_PHONE_FOLDER "/palmtune.apk";
    pt_path installed;
    bool same = false;
    if (!find_package(adb, &installed, progress, error) ||
        (installed.text[0] && !pt_phone_compare(adb, apk, installed.text, progress, &same, error)))
        return false;
    return same || (pt_phone_push(adb, apk, copy, notes, progress, error) &&
                    pt_adb_do(adb, PT_WORDS("pm", "install", "-r", copy), progress, error) &&
                    (installed.text[0] || allow_notifications(adb, progress, error)));
}

typedef struct app_link {
    bool has_focus;
    unsigned long port; // 0 until the program serves.
    char key[sizeof((pt_phone_app){0}.key)];
} app_link;

// The service gives these lines only to those who may dump it, as adb may.
static bool read_link(pt_adb *adb, app_link *link, const pt_progress *progress, pt_error *error) {
    static const char start[] = "palmtune-link http://127.0.0.1:";
    char *dump = pt_adb_ask(adb, PT_WORDS("dumpsys", "activity", "service", SERVICE, "link"),
                            progress, error);
    if (!dump)
        return false;
    *link = (app_link){.has_focus = strstr(dump, "palmtune-focus true")};
    char *rest = strstr(dump, start);
    unsigned long port = rest ? strtoul(rest + strlen(start), &rest, 10) : 0;
    if (port && sscanf(rest, "/#key=%127[!-~]", link->key) == 1)
        link->port = port;
    free(dump);
    return true;
}

static bool fail_unfocused(pt_error *error) {
    return PT_FAIL(error,
                   "the app is not in front: unlock the phone, answer any question that it shows, "
                   "and leave the app on its screen");
}

static bool bring_to_front(pt_adb *adb, app_link *link, const pt_progress *progress,
                           pt_error *error) {
    pt_path apk;
    if (!find_package(adb, &apk, progress, error))
        return false;
    if (!apk.text[0])
        return PT_FAIL(error, "the app is not on the phone: give it with --apk");
    if (!pt_adb_do(adb, PT_WORDS("am", "start", "-W", "-n", ACTIVITY), progress, error))
        return false;
    for (double end = pt_now() + START_SECONDS; read_link(adb, link, progress, error);) {
        if (link->has_focus && link->port)
            return true;
        if (pt_now() > end)
            return link->has_focus
                       ? PT_FAIL(error, "the app did not start within %d seconds", START_SECONDS)
                       : fail_unfocused(error);
        if (!pt_progress_wait(progress, POLL_SECONDS, error))
            break;
    }
    return false;
}

static bool forward(pt_phone_app *app, const app_link *link, const pt_progress *progress,
                    pt_error *error) {
    char *port = pt_adb_command(
        app->adb, PT_WORDS("forward", "tcp:0", pt_system_format("tcp:%lu", link->port).text),
        PT_ADB_BRIEF, progress, error);
    if (!port)
        return false;
    app->port = (unsigned)strtoul(port, NULL, 10);
    memcpy(app->key, link->key, sizeof app->key);
    free(port);
    return app->port || PT_FAIL(error, "adb did not say which port it forwards");
}

static bool fail_as_told(const json_t *answer, const char *otherwise, pt_error *error) {
    const char *message = pt_json_text_at(json_object_get(answer, "error"), "message");
    return PT_FAIL(error, "the app says: %s", message ? message : otherwise);
}

// With a body, even an empty one, it is a POST. What the app lacks fails with PT_CAUSE_NOT_FOUND.
static json_t *call(const pt_phone_app *app, const char *route, pt_span body,
                    const pt_progress *progress, pt_error *error) {
    pt_path url = pt_system_format("http://127.0.0.1:%u/api/%s", app->port, route);
    pt_buffer text = {0};
    const pt_http_request request = {.url = url.text,
                                     .no_proxy = true,
                                     .bearer = app->key,
                                     .json = body,
                                     .stall_seconds = STALL_SECONDS,
                                     .on_body = pt_http_collect,
                                     .context = &text};
    long status = 0;
    bool answered = pt_http_send(&request, progress, &status, error);
    json_t *answer = answered ? json_loads(pt_buffer_span(&text).data, 0, NULL) : NULL;
    pt_buffer_free(&text);
    if (answer && status < 300)
        return answer;
    if (answered) {
        fail_as_told(answer, pt_system_format("status %ld", status).text, error);
        error->cause = status == 404 ? PT_CAUSE_NOT_FOUND : PT_CAUSE_SYSTEM;
    } else if (!error->cancelled && pt_adb_check(app->adb, progress, error)) {
        pt_error_prefix(error, "the app no longer answers");
    }
    json_decref(answer);
    return NULL;
}

static bool look_for_model(const pt_phone_app *app, bool *found, const pt_progress *progress,
                           pt_error *error) {
    json_t *model =
        call(app, pt_system_format("models/%s", app->model).text, (pt_span){0}, progress, error);
    *found = model != NULL;
    json_decref(model);
    return *found || error->cause == PT_CAUSE_NOT_FOUND;
}

static bool give_model(const pt_phone_app *app, const char *local, const pt_notes *notes,
                       const pt_progress *progress, pt_error *error) {
    pt_path draft = pt_system_format(INBOX "/%s.part", app->model);
    pt_path file = pt_system_format(INBOX "/%s.gguf", app->model);
    pt_path refused = pt_system_format("%s.refused", file.text);
    if (!pt_adb_do(app->adb, PT_WORDS("rm", "-f", refused.text), progress, error) ||
        !pt_phone_push(app->adb, local, draft.text, notes, progress, error) ||
        !pt_adb_do(app->adb, PT_WORDS("mv", draft.text, file.text), progress, error))
        return false;
    for (double end = pt_now() + IMPORT_SECONDS; pt_now() < end;) {
        bool found;
        pt_adb_answer refusal;
        if (!pt_progress_wait(progress, POLL_SECONDS, error) ||
            !look_for_model(app, &found, progress, error) ||
            !pt_adb_ask_briefly(app->adb, PT_WORDS("ls", refused.text), progress, &refusal, error))
            return false;
        if (found || refusal.text[0])
            return found ||
                   PT_FAIL(error, "the app refused the model, and its engine log says why");
    }
    return PT_FAIL(error, "the app did not take the model within %d seconds", IMPORT_SECONDS);
}

bool pt_phone_app_open(pt_phone_app *app, pt_adb *adb, const pt_model_file *model,
                       const pt_notes *notes, const pt_progress *progress, pt_error *error) {
    *app = (pt_phone_app){.adb = adb};
    // Named for its content, so that it is never taken for another of the user's models.
    snprintf(app->model, sizeof app->model, "measured-%.12s", model->identity);
    app_link link;
    bool found;
    return bring_to_front(adb, &link, progress, error) && forward(app, &link, progress, error) &&
           look_for_model(app, &found, progress, error) &&
           (found || give_model(app, model->path.text, notes, progress, error));
}

void pt_phone_app_close(pt_phone_app *app) {
    if (app->port)
        free(pt_adb_command(
            app->adb, PT_WORDS("forward", "--remove", pt_system_format("tcp:%u", app->port).text),
            PT_ADB_BRIEF, NULL, &(pt_error){0}));
    *app = (pt_phone_app){0};
}

static bool has_ended(const json_t *task) {
    pt_span state = pt_json_span_at(task, "state");
    return pt_span_is(state, "done") || pt_span_is(state, "failed") ||
           pt_span_is(state, "cancelled");
}

// Takes over the task, and returns it as it ended.
static json_t *await(const pt_phone_app *app, json_t *task, const pt_progress *progress,
                     pt_error *error) {
    pt_path route = pt_system_format("tasks/%.0f", pt_json_number_at(task, "id"));
    while (task && !has_ended(task)) {
        json_decref(task);
        task = pt_progress_wait(progress, POLL_SECONDS, error)
                   ? call(app, route.text, (pt_span){0}, progress, error)
                   : NULL;
    }
    if (!task && error->cancelled)
        json_decref(call(app, pt_system_format("%s/cancel", route.text).text, pt_span_of(""), NULL,
                         &(pt_error){0}));
    return task;
}

static json_t *run_task(const pt_phone_app *app, pt_tier tier, const pt_rung_task *task,
                        const pt_progress *progress, pt_error *error) {
    json_t *fields = json_pack(
        "{ss ss ss sI sI sI si}", "model", app->model, "test", "speed", "kernels",
        pt_tier_name(tier), "prompt_tokens", (json_int_t)task->trial.prefill, "generated_tokens",
        (json_int_t)task->trial.decode, "threads", (json_int_t)task->threads, "repeats", 1);
    pt_buffer body = {0};
    pt_json_write(&body, fields, 0);
    json_decref(fields);
    // Not cancelled, or the task would run on with nobody knowing its id.
    json_t *started = pt_buffer_check(&body, error)
                          ? call(app, "benches", pt_buffer_span(&body), NULL, error)
                          : NULL;
    pt_buffer_free(&body);
    return started ? await(app, started, progress, error) : NULL;
}

static bool check_focus(const pt_phone_app *app, const pt_progress *progress, pt_error *error) {
    app_link link;
    return read_link(app->adb, &link, progress, error) && (link.has_focus || fail_unfocused(error));
}

json_t *pt_phone_app_bench(const pt_phone_app *app, pt_tier tier, const pt_rung_task *task,
                           const pt_progress *progress, bool *app_failed, pt_error *error) {
    json_t *ended =
        check_focus(app, progress, error) ? run_task(app, tier, task, progress, error) : NULL;
    *app_failed = !ended || !check_focus(app, progress, error);
    json_t *row = NULL;
    const json_t *events = json_object_get(ended, "events");
    for (size_t i = 0; !*app_failed && !row && i < json_array_size(events); i++)
        row = json_incref(json_object_get(json_array_get(events, i), "row"));
    if (!*app_failed && !row) {
        fail_as_told(ended, "the measurement was stopped", error);
        *app_failed = !pt_span_is(pt_json_span_at(ended, "state"), "failed");
    }
    json_decref(ended);
    return row;
}
