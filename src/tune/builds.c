#include "tune/builds.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/numbers.h"

static void add_found(pt_builds *builds) {
    pt_llamacpp_place found[PT_MAX_FOUND_BUILDS];
    size_t count = pt_llamacpp_find(found);
    for (size_t i = 0; i < count; i++) {
        pt_named_build *place = &builds->places[builds->count++];
        snprintf(place->name, sizeof place->name, "%s", found[i].name);
        place->path = found[i].path;
    }
}

static bool find(const pt_builds *builds, const char *name, size_t *place, pt_error *error) {
    for (*place = 0; *place < builds->count; ++*place)
        if (strcasecmp(builds->places[*place].name, name) == 0)
            return true;
    return PT_REFUSE(error, PT_CAUSE_NOT_FOUND,
                     "no build of llama.cpp is called '%.80s'; 'palmtune backend' lists them",
                     name);
}

static bool keep_only(pt_builds *builds, const char *name, pt_error *error) {
    size_t place;
    if (!find(builds, name, &place, error))
        return false;
    builds->places[0] = builds->places[place];
    builds->registered = place < builds->registered;
    builds->count = 1;
    return true;
}

const pt_llamacpp_build *pt_builds_get(const pt_builds *builds, const char *name, pt_error *error) {
    size_t place;
    if (!find(builds, name, &place, error))
        return NULL;
    if (!builds->failures[place].message[0])
        return &builds->builds[place];
    *error = builds->failures[place];
    return NULL;
}

pt_builds *pt_builds_list(const char *folder, const char *engine, pt_error *error) {
    pt_builds *builds = pt_allocate(1, sizeof *builds, error);
    if (!builds || strcasecmp(engine, PT_CHOICE_NATIVE) == 0)
        return builds;
    if (pt_registered_builds_load(folder, builds->places, &builds->registered, error)) {
        builds->count = builds->registered;
        add_found(builds);
        if (!engine[0] || strcasecmp(engine, PT_CHOICE_ANY_BUILD) == 0 ||
            keep_only(builds, engine, error))
            return builds;
    }
    free(builds);
    return NULL;
}

bool pt_builds_inspect(pt_builds *builds, size_t place, const pt_rpc_workers *workers,
                       const pt_progress *progress, pt_error *error) {
    const pt_named_build *named = &builds->places[place];
    pt_llamacpp_build *build = &builds->builds[place];
    pt_error with_workers = {0};
    pt_error alone = {0};
    if (workers->text[0] && pt_llamacpp_inspect(build, named->name, named->path.text, workers->text,
                                                progress, &with_workers))
        return true;
    if (!with_workers.cancelled &&
        pt_llamacpp_inspect(build, named->name, named->path.text, NULL, progress, &alone)) {
        if (workers->text[0])
            builds->unreached = with_workers;
        return true;
    }
    build->device_count = 0;
    *error = builds->failures[place] = with_workers.cancelled ? with_workers : alone;
    return !error->cancelled;
}

pt_builds *pt_builds_survey(const char *folder, const char *engine, const pt_rpc_workers *workers,
                            const pt_progress *progress, pt_error *error) {
    pt_builds *builds = pt_builds_list(folder, engine, error);
    for (size_t i = 0; builds && i < builds->count; i++) {
        if (!pt_builds_inspect(builds, i, workers, progress, error)) {
            free(builds);
            return NULL;
        }
    }
    return builds;
}

json_t *pt_builds_json(const pt_builds *builds) {
    json_t *list = json_array();
    for (size_t place = 0; place < builds->count; place++) {
        const pt_llamacpp_build *build = &builds->builds[place];
        const char *failure = builds->failures[place].message;
        json_t *devices = json_array();
        for (size_t i = 0; i < build->device_count; i++)
            json_array_append_new(devices, pt_json_text(build->devices[i].name));
        json_array_append_new(list, json_pack("{so so sb so so so}", "name",
                                              pt_json_text(builds->places[place].name), "path",
                                              pt_json_text(builds->places[place].path.text),
                                              "registered", place < builds->registered, "version",
                                              pt_json_text(failure[0] ? NULL : build->version),
                                              "devices", devices, "error", pt_json_text(failure)));
    }
    return list;
}

static bool check_name(const char *name, pt_error *error) {
    static const char *const taken[] = {PT_CHOICE_AUTO, PT_CHOICE_NATIVE, PT_CHOICE_ANY_BUILD,
                                        "bundled", "system"};
    for (size_t i = 0; i < PT_COUNT(taken); i++)
        if (strcasecmp(name, taken[i]) == 0)
            return PT_REFUSE(error, PT_CAUSE_REQUEST,
                             "'%s' has a meaning of its own, and cannot name a build", name);
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) ||
           (length > 0 && name[length] && strchr(".+-_", name[length])))
        length++;
    return (length > 0 && length < PT_MAX_NAME && !name[length]) ||
           PT_REFUSE(error, PT_CAUSE_REQUEST,
                     "a build's name is a letter or digit, then up to %d of those or of . + - _, "
                     "not '%.80s'",
                     PT_MAX_NAME - 2, name);
}

bool pt_builds_add(const char *folder, const char *name, const char *path, pt_llamacpp_build *build,
                   const pt_progress *progress, pt_error *error) {
    return check_name(name, error) &&
           pt_llamacpp_inspect(build, name, path, NULL, progress, error) &&
           pt_registered_build_save(folder, name, build->path.text, error);
}

// False if the list is full.
static bool append_name(char list[static PT_MAX_NAME], const char *name) {
    size_t length = strlen(list);
    size_t room = PT_MAX_NAME - length;
    return (size_t)snprintf(list + length, room, "%s%s", length ? "," : "", name) < room;
}

static bool append_matches(const pt_llamacpp_build *build, pt_span word,
                           char list[static PT_MAX_NAME]) {
    bool found = false;
    for (size_t i = 0; i < build->device_count; i++) {
        const pt_accelerator *device = &build->devices[i];
        if (pt_span_is_any_case(word, device->name) ||
            (pt_span_is_any_case(word, PT_CHOICE_ANY_DEVICE) && i == 0) ||
            (pt_span_is_any_case(word, PT_CHOICE_RPC) && device->kind == PT_ACCELERATOR_RPC)) {
            if (!append_name(list, device->name))
                return false;
            found = true;
        }
    }
    return found;
}

bool pt_build_find_device(const pt_llamacpp_build *build, const char *wanted,
                          char device[static PT_MAX_NAME]) {
    device[0] = '\0';
    for (;; wanted++) {
        pt_span word = {wanted, strcspn(wanted, ",")};
        if (!append_matches(build, word, device))
            return false;
        wanted += word.size;
        if (!*wanted)
            return true;
    }
}
