#include "store/library/library.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

#include "gguf/model_writer.h"
#include "gguf/reader.h"
#include "store/folders.h"
#include "store/library/model_name.h"
#include "store/settings.h"

static const char default_setting[] = "default_model";

typedef struct shelved {
    pt_library_entry entry;
    struct stat status;
    bool stand_in;
    const char *quantization;
    char architecture[64];
} shelved;

// The files of the models folder, sorted by name. One is opened only when it matters.
typedef struct shelf {
    pt_folders folders;
    pt_setting_text chosen; // The name of the default that the user chose.
    shelved *files;
    size_t count;
} shelf;

static int has_model_name(const struct dirent *file) {
    return file->d_name[0] != '.' && pt_has_gguf_suffix(pt_span_of(file->d_name));
}

static int by_name(const struct dirent **left, const struct dirent **right) {
    int order = strcasecmp((*left)->d_name, (*right)->d_name);
    return order ? order : strcmp((*left)->d_name, (*right)->d_name);
}

static void shelve(shelf *library, const char *file_name) {
    shelved *file = &library->files[library->count];
    pt_span name = pt_without_gguf_suffix(pt_span_of(file_name));
    snprintf(file->entry.name, sizeof file->entry.name, "%.*s", (int)name.size, name.data);
    if (!pt_path_format(&file->entry.path, &(pt_error){0}, "%s/%s", library->folders.models.text,
                        file_name))
        return;
    if (stat(file->entry.path.text, &file->status) != 0) // A link to nothing is listed as unusable.
        file->status = (struct stat){0};
    library->count += !S_ISDIR(file->status.st_mode);
}

// The caller frees library->files, after a failure too.
static bool read_shelf(shelf *library, pt_error *error) {
    *library = (shelf){0};
    if (!pt_folders_find(&library->folders, error))
        return false;
    struct dirent **names;
    int count = scandir(library->folders.models.text, &names, has_model_name, by_name);
    if (count < 0)
        return errno == ENOENT || errno == ENOTDIR ||
               PT_FAIL_ERRNO(error, "cannot read %s", library->folders.models.text);
    library->files = pt_allocate((size_t)count, sizeof *library->files, error);
    for (int i = 0; i < count; i++) {
        if (library->files)
            shelve(library, names[i]->d_name);
        free(names[i]);
    }
    free((void *)names);
    return library->files != NULL;
}

static bool read_shelf_and_choice(shelf *library, pt_error *error) {
    return read_shelf(library, error) &&
           pt_setting_load_text(library->folders.data.text, default_setting, &library->chosen,
                                error);
}

// A vision projector and a LoRA adapter are GGUF files too.
static bool check_type(const pt_gguf *gguf, pt_span architecture, pt_error *error) {
    pt_span type = pt_span_of(pt_span_is(architecture, "clip") ? "mmproj" : "model");
    return pt_gguf_get_string(gguf, "general.type", PT_OPTIONAL, &type, error) &&
           ((pt_span_is(type, "model") && pt_gguf_tensor_count(gguf) > 0) ||
            PT_FAIL(error, "%s is no language model: its type is \"%.*s\", with %zu tensors",
                    pt_gguf_path(gguf), PT_SPAN_ARGUMENTS(type), pt_gguf_tensor_count(gguf)));
}

static bool inspect(shelved *file, pt_error *error) {
    pt_gguf *gguf = pt_gguf_open_any_type(file->entry.path.text, error);
    pt_span architecture;
    bool read =
        gguf &&
        pt_gguf_get_string(gguf, "general.architecture", PT_REQUIRED, &architecture, error) &&
        check_type(gguf, architecture, error) &&
        pt_gguf_get_bool(gguf, PT_STAND_IN_KEY, PT_OPTIONAL, &file->stand_in, error);
    if (read) {
        snprintf(file->architecture, sizeof file->architecture, "%.*s",
                 PT_SPAN_ARGUMENTS(architecture));
        uint32_t file_type;
        if (pt_gguf_get_u32(gguf, "general.file_type", PT_REQUIRED, &file_type, &(pt_error){0}))
            file->quantization = pt_type_mix_label(file_type);
    }
    pt_gguf_close(gguf);
    return read;
}

static bool is_model(shelved *file) {
    return inspect(file, &(pt_error){0});
}

static bool answers_to(const shelved *file, const char *name) {
    return pt_model_name_matches(pt_span_of(file->entry.name), pt_span_of(name));
}

// Of the real models that answer to `name`, or of all for NULL: the one that the user chose, else
// the oldest, so that adding a model changes no answer.
static shelved *find_preferred(const shelf *library, const char *name) {
    shelved *oldest = NULL;
    for (size_t i = 0; i < library->count; i++) {
        shelved *file = &library->files[i];
        bool chosen = strcmp(file->entry.name, library->chosen.text) == 0;
        bool older = !oldest || file->status.st_mtime < oldest->status.st_mtime;
        if (!(chosen || older) || (name && !answers_to(file, name)) || !is_model(file) ||
            file->stand_in)
            continue;
        if (chosen)
            return file;
        oldest = file;
    }
    return oldest;
}

static shelved *find_exactly(const shelf *library, const char *name) {
    pt_span wanted = pt_without_gguf_suffix(pt_span_of(name));
    shelved *found = NULL;
    for (size_t i = 0; i < library->count; i++) {
        shelved *file = &library->files[i];
        if (pt_span_is(wanted, file->entry.name))
            return file;
        if (!found && pt_span_is_any_case(wanted, file->entry.name))
            found = file;
    }
    return found;
}

static shelved *find_named(const shelf *library, const char *name) {
    shelved *found = find_exactly(library, name);
    if (!found)
        found = find_preferred(library, name);
    for (size_t i = 0; !found && i < library->count; i++)
        if (answers_to(&library->files[i], name))
            found = &library->files[i];
    return found;
}

static bool fail_to_find(const shelf *library, const char *name, pt_error *error) {
    if (!name)
        return PT_REFUSE(error, PT_CAUSE_NOT_FOUND,
                         "there is no model to use; 'palmtune pull smollm2-360m' gets a small one, "
                         "and 'palmtune models' lists others");
    pt_error_set(error, "there is no model named \"%.200s\"", name);
    size_t listed = 0;
    for (size_t i = 0; i < library->count; i++)
        if (is_model(&library->files[i]))
            pt_error_set(error, "%s%s %s", error->message, listed++ ? "," : "; the library has",
                         library->files[i].entry.name);
    return PT_REFUSE(error, PT_CAUSE_NOT_FOUND, "%s%s", error->message,
                     listed ? "" : "; 'palmtune models' lists those that 'palmtune pull' can get");
}

static shelved *find(shelf *library, const char *name, pt_error *error) {
    if (!read_shelf_and_choice(library, error))
        return NULL;
    shelved *found = name ? find_named(library, name) : find_preferred(library, NULL);
    return (found ? inspect(found, error) : fail_to_find(library, name, error)) ? found : NULL;
}

bool pt_library_find(pt_library_entry *entry, const char *name, pt_error *error) {
    shelf library;
    const shelved *found = find(&library, name, error);
    bool is_found = found != NULL;
    if (is_found)
        *entry = found->entry;
    free(library.files);
    return is_found;
}

static bool find_only(const shelf *library, const char *name, pt_library_entry *entry,
                      pt_error *error) {
    const shelved *exact = find_exactly(library, name);
    const shelved *found = exact;
    for (size_t i = 0; !exact && i < library->count; i++) {
        const shelved *file = &library->files[i];
        if (!answers_to(file, name))
            continue;
        if (found)
            return PT_REFUSE(error, PT_CAUSE_REQUEST,
                             "\"%s\" could mean %s or %s; give the whole name", name,
                             found->entry.name, file->entry.name);
        found = file;
    }
    if (!found)
        return fail_to_find(library, name, error);
    *entry = found->entry;
    return true;
}

bool pt_library_find_file(pt_library_entry *entry, const char *name, pt_error *error) {
    shelf library;
    bool found = read_shelf(&library, error) && find_only(&library, name, entry, error);
    free(library.files);
    return found;
}

bool pt_library_check_file(const char *path, pt_error *error) {
    shelved file = {0};
    return pt_path_format(&file.entry.path, error, "%s", path) && inspect(&file, error);
}

static json_t *describe(const shelved *file, bool is_default) {
    return json_pack("{so so sI sI sb sb so so}", "name", pt_json_text(file->entry.name), "path",
                     pt_json_text(file->entry.path.text), "size", (json_int_t)file->status.st_size,
                     "modified", (json_int_t)file->status.st_mtime, "default", is_default,
                     "stand_in", file->stand_in, "architecture", pt_json_text(file->architecture),
                     "quantization", pt_json_text(file->quantization));
}

json_t *pt_library_list(pt_error *error) {
    shelf library;
    json_t *list = read_shelf_and_choice(&library, error) ? json_array() : NULL;
    const shelved *preferred = list ? find_preferred(&library, NULL) : NULL;
    for (size_t i = 0; list && i < library.count; i++)
        if (is_model(&library.files[i]))
            json_array_append_new(list,
                                  describe(&library.files[i], &library.files[i] == preferred));
    free(library.files);
    return list;
}

json_t *pt_library_list_unusable(pt_error *error) {
    shelf library;
    json_t *list = read_shelf(&library, error) ? json_array() : NULL;
    for (size_t i = 0; list && i < library.count; i++) {
        shelved *file = &library.files[i];
        pt_error problem;
        if (!inspect(file, &problem))
            json_array_append_new(list,
                                  json_pack("{so sI so}", "name", pt_json_text(file->entry.name),
                                            "size", (json_int_t)file->status.st_size, "problem",
                                            pt_json_text(problem.message)));
    }
    free(library.files);
    return list;
}

bool pt_library_set_default(const char *name, pt_error *error) {
    shelf library;
    const shelved *found = find(&library, name, error);
    bool set =
        found &&
        (!found->stand_in ||
         PT_REFUSE(error, PT_CAUSE_REQUEST,
                   "%s is a stand-in with random weights, and cannot be the default",
                   found->entry.name)) &&
        pt_setting_save_text(library.folders.data.text, default_setting, found->entry.name, error);
    free(library.files);
    return set;
}
