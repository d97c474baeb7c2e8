#include "server/app/inbox.h"

#include <dirent.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "store/library/model_name.h"
#include "store/library/pull.h"

// How long a file must stand still. One that is no whole model may be a push that has stalled.
enum { QUIET_SECONDS = 1, ABANDONED_SECONDS = 5 };

typedef struct pushed_file {
    const pt_notes *notes;
    pt_path path;
} pushed_file;

static json_t *run_import(void *context, pt_task *task, pt_runner *runner,
                          const pt_progress *progress, pt_error *error) {
    (void)task, (void)runner;
    const pushed_file *file = context;
    const char *path = file->path.text;
    pt_arrival arrival;
    if (pt_import(path, NULL, progress, &arrival, error)) {
        unlink(path);
        pt_note(file->notes, "took %s from the inbox", arrival.model.name);
        return pt_json_made(json_pack("{so sb}", "name", pt_json_text(arrival.model.name),
                                      "was_there", arrival.was_there),
                            error);
    }
    pt_path aside;
    if (!error->cancelled && pt_path_format(&aside, &(pt_error){0}, "%s.refused", path)) {
        (void)rename(path, aside.text);
        pt_note(file->notes, "refused %s from the inbox: %s", pt_last_part(path), error->message);
    }
    return NULL;
}

// adb gives a file its source's time of modification, so the time of its last change counts.
static bool is_due(pt_inbox *inbox, const char *path) {
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    char version[64];
    snprintf(version, sizeof version, "%ju %jd", (uintmax_t)status.st_ino,
             (intmax_t)status.st_ctime);
    long long quiet = llabs(time(NULL) - status.st_ctime);
    return !json_object_get(inbox->tried, version) && quiet > QUIET_SECONDS &&
           (quiet > ABANDONED_SECONDS || pt_library_check_file(path, &(pt_error){0})) &&
           json_object_set_new(inbox->tried, version, json_true()) == 0;
}

static void start_import(pt_console *console, const pt_path *path) {
    static const pt_task_kind kind = {"import", PT_TASK_BESIDE, run_import, .release = free};
    pushed_file *file = malloc(sizeof *file);
    if (!file)
        return;
    *file = (pushed_file){&console->log.notes, *path};
    json_t *shown = json_pack("{s{so}}", "request", "file", pt_json_text(pt_last_part(path->text)));
    json_decref(pt_tasks_start(&console->tasks, &kind, shown, file, &(pt_error){0}));
}

void pt_inbox_check(pt_inbox *inbox) {
    DIR *entries = inbox->folder ? opendir(inbox->folder) : NULL;
    if (!entries)
        return;
    if (!inbox->tried)
        inbox->tried = json_object();
    for (const struct dirent *entry; (entry = readdir(entries));) {
        pt_path path;
        if (pt_has_gguf_suffix(pt_span_of(entry->d_name)) &&
            pt_path_format(&path, &(pt_error){0}, "%s/%s", inbox->folder, entry->d_name) &&
            is_due(inbox, path.text)) {
            start_import(inbox->console, &path);
            break;
        }
    }
    closedir(entries);
}

void pt_inbox_free(pt_inbox *inbox) {
    json_decref(inbox->tried);
}
