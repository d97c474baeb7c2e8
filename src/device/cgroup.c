#include "device/cgroup.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct group {
    bool unified;   // Version 2.
    pt_path folder; // Empty if there is none.
    size_t top;     // The length of the folder of the outermost group that can be seen.
} group;

static bool lists(const char *items, const char *item) {
    return strstr(pt_system_format(",%s,", items).text, pt_system_format(",%s,", item).text) !=
           NULL;
}

// Lines are "ID:CONTROLLERS:PATH". Version 2 names no controllers, and has those that 1 does not.
static pt_path find_membership(pt_system *system, const char *controller, bool *unified) {
    pt_path path = {""};
    char *text = pt_system_text(system, "/proc/self", "cgroup");
    for (char *cursor = text; cursor;) {
        char *line = strsep(&cursor, "\n");
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && (controllers[0] ? lists(controllers, controller) : !path.text[0])) {
            *unified = !controllers[0];
            path = pt_system_format("%s", line);
        }
    }
    free(text);
    return path;
}

// Lines are "ID PARENT DEVICE ROOT FOLDER OPTIONS... - TYPE SOURCE OPTIONS".
static void try_mount(group *found, char *line, const char *controller, const char *path) {
    char *tail = strstr(line, " - ");
    if (!tail)
        return;
    *tail = '\0';
    tail += 3;
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    for (int skipped = 0; skipped < 3; skipped++)
        strsep(&line, " ");
    const char *root = strsep(&line, " ");
    const char *folder = strsep(&line, " ");
    if (!folder || !tail || strcmp(type, found->unified ? "cgroup2" : "cgroup") != 0 ||
        !(found->unified || lists(tail, controller)))
        return;
    // A container may see only its own group, mounted as the top.
    size_t shared = strcmp(root, "/") == 0 ? 0 : strlen(root);
    bool below = strncmp(path, root, shared) == 0 && path[shared] == '/' && path[shared + 1];
    found->folder = pt_system_format("%s%s", folder, below ? path + shared : "");
    found->top = strlen(folder);
}

static group find_group(pt_system *system, const char *controller) {
    group found = {0};
    pt_path path = find_membership(system, controller, &found.unified);
    char *text = path.text[0] ? pt_system_text(system, "/proc/self", "mountinfo") : NULL;
    for (char *cursor = text; cursor && !found.folder.text[0];)
        try_mount(&found, strsep(&cursor, "\n"), controller, path.text);
    free(text);
    return found;
}

static void step_out(group *current) {
    char *slash = strrchr(current->folder.text, '/');
    bool inside = slash && (size_t)(slash - current->folder.text) >= current->top;
    *(inside ? slash : current->folder.text) = '\0';
}

// fmin and fmax pass over the NAN of a missing file.
static double memory_limit(pt_system *system, const group *current) {
    const char *folder = current->folder.text;
    if (current->unified)
        return fmin(pt_system_number(system, folder, "memory.max"),
                    pt_system_number(system, folder, "memory.high"));
    return fmin(pt_system_number(system, folder, "memory.limit_in_bytes"),
                pt_system_field(system, folder, "memory.stat", "hierarchical_memory_limit", ""));
}

static double memory_held(pt_system *system, const group *current) {
    static const char *const caches[2][2] = {{"total_active_file", "total_inactive_file"},
                                             {"active_file", "inactive_file"}};
    const char *folder = current->folder.text;
    double held = pt_system_number(system, folder,
                                   current->unified ? "memory.current" : "memory.usage_in_bytes");
    for (size_t i = 0; i < 2; i++)
        held -= fmax(
            0, pt_system_field(system, folder, "memory.stat", caches[current->unified][i], ""));
    return fmax(0, held);
}

pt_cgroup_memory pt_cgroup_read_memory(pt_system *system) {
    pt_cgroup_memory memory = {INFINITY, INFINITY};
    for (group current = find_group(system, "memory"); current.folder.text[0]; step_out(&current)) {
        double limit = memory_limit(system, &current);
        // Version 1 writes "no limit" as nearly 2^63.
        if (limit >= 0 && limit < 0x1p62) {
            memory.limit_bytes = fmin(memory.limit_bytes, limit);
            memory.available_bytes =
                fmin(memory.available_bytes, fmax(0, limit - memory_held(system, &current)));
        }
    }
    return memory;
}

// Not above 0 when there is no limit.
static double cpu_quota(pt_system *system, const group *current) {
    const char *folder = current->folder.text;
    if (!current->unified)
        return pt_system_number(system, folder, "cpu.cfs_quota_us") /
               pt_system_number(system, folder, "cpu.cfs_period_us");
    char *text = pt_system_text(system, folder, "cpu.max"); // "QUOTA PERIOD", or "max PERIOD".
    char *period = text;
    const char *quota = strsep(&period, " ");
    double cores = period ? pt_system_parse(quota, "") / pt_system_parse(period, "") : NAN;
    if (text && isnan(cores) && strcmp(quota, "max") != 0)
        pt_system_fault(system, pt_system_format("%s/cpu.max", folder).text,
                        "does not hold a quota and a period");
    free(text);
    return cores;
}

double pt_cgroup_read_cpu_quota(pt_system *system) {
    double tightest = INFINITY;
    for (group current = find_group(system, "cpu"); current.folder.text[0]; step_out(&current)) {
        double quota = cpu_quota(system, &current);
        if (quota > 0)
            tightest = fmin(tightest, quota);
    }
    return tightest;
}
