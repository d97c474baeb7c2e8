#include "server/console/export.h"

#include <unistd.h>

#include "lab/view.h"
#include "server/web_files.h"

#define DATA_FILE "lab-data.js"

static bool write_file(const char *folder, const char *name, pt_span bytes, pt_error *error) {
    pt_path path;
    pt_new_file file;
    if (!pt_path_format(&path, error, "%s/%s", folder, name) ||
        !pt_new_file_open(&file, path.text, error))
        return false;
    bool written =
        pt_new_file_write(&file, bytes.data, bytes.size, error) && pt_new_file_commit(&file, error);
    pt_new_file_discard(&file);
    return written;
}

static bool holds(const char *folder, const char *name) {
    pt_path path;
    return pt_path_format(&path, &(pt_error){0}, "%s/%s", folder, name) &&
           access(path.text, F_OK) == 0;
}

// The data file is written first, so it marks the others as an earlier export's.
static bool check_folder(const char *folder, pt_error *error) {
    for (size_t i = 0; !holds(folder, DATA_FILE) && i < pt_web_file_count; i++)
        if (holds(folder, pt_web_files[i].path))
            return PT_FAIL(error,
                           "the results are in %s, but their page would replace its %s; "
                           "choose another folder",
                           folder, pt_web_files[i].path);
    return true;
}

// A page from file:// may run a script beside it, but not fetch a file. As ASCII, the script means
// the same whatever encoding the browser assumes.
bool pt_page_export(const pt_database *database, const char *folder, pt_error *error) {
    json_t *view = check_folder(folder, error) ? pt_lab_view(database, true, error) : NULL;
    if (!view)
        return false;
    pt_buffer script = {0};
    pt_buffer_add_text(&script, "window.palmtuneLab = ");
    pt_json_write(&script, view,
                  JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ESCAPE_SLASH | PT_RESULT_PRECISION);
    pt_buffer_add_text(&script, ";\n");
    bool written = pt_buffer_check(&script, error) &&
                   write_file(folder, DATA_FILE, pt_buffer_span(&script), error);
    for (size_t i = 0; written && i < pt_web_file_count; i++)
        written =
            strcmp(pt_web_files[i].path, DATA_FILE) == 0 ||
            write_file(folder, pt_web_files[i].path, pt_web_file_bytes(&pt_web_files[i]), error);
    pt_buffer_free(&script);
    json_decref(view);
    return written;
}
