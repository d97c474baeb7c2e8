#include "engine/llamacpp/builds.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/process.h"
#include "engine/llamacpp/failure.h"

#define PROGRAM "llama-server"
#define PROGRAM_IN_APK "lib" PROGRAM ".so" // Android unpacks no other kind of name.

// Some OpenCL drivers compile all of their kernels before they answer.
static const double answer_seconds = 60;

static const struct {
    const char *name;
    const char *device_prefix;
} kinds[] = {
    [PT_ACCELERATOR_OTHER] = {"other", ""},
    [PT_ACCELERATOR_VULKAN] = {"Vulkan", "Vulkan"},
    [PT_ACCELERATOR_OPENCL] = {"OpenCL", "GPUOpenCL"},
    [PT_ACCELERATOR_HEXAGON] = {"Hexagon", "HTP"},
    [PT_ACCELERATOR_RPC] = {"RPC", "RPC"},
};

const char *pt_accelerator_kind_name(pt_accelerator_kind kind) {
    return kinds[kind].name;
}

bool pt_llamacpp_has_flag(const pt_llamacpp_build *build, const char *flag) {
    char word[PT_MAX_NAME];
    snprintf(word, sizeof word, " %s ", flag);
    return strstr(build->flags, word) != NULL;
}

static bool is_in(pt_span folder, const char *name, pt_path *path) {
    struct stat status;
    // A relative folder would run whatever lies where the user happens to be.
    return folder.size && folder.data[0] == '/' &&
           pt_path_format(path, &(pt_error){0}, "%.*s/%s", (int)folder.size, folder.data, name) &&
           stat(path->text, &status) == 0 && S_ISREG(status.st_mode) &&
           access(path->text, X_OK) == 0;
}

static bool is_beside_us(pt_path *path) {
    pt_path own;
    if (!realpath("/proc/self/exe", own.text))
        return false;
    pt_span folder = {own.text, (size_t)(strrchr(own.text, '/') - own.text)};
    return is_in(folder, PROGRAM, path) || is_in(folder, PROGRAM_IN_APK, path);
}

static bool is_on_path(pt_path *path) {
    for (const char *at = getenv("PATH"); at && *at;) {
        pt_span folder = {at, strcspn(at, ":")};
        if (is_in(folder, PROGRAM, path))
            return true;
        at += folder.size + (at[folder.size] == ':');
    }
    return false;
}

size_t pt_llamacpp_find(pt_llamacpp_place places[static PT_MAX_FOUND_BUILDS]) {
    size_t count = 0;
    if (is_beside_us(&places[count].path))
        places[count++].name = "bundled";
    if (is_on_path(&places[count].path) &&
        (count == 0 || strcmp(places[0].path.text, places[1].path.text) != 0))
        places[count++].name = "system";
    return count;
}

static void read_version(pt_llamacpp_build *build, const char *line) {
    static const char label[] = "version: ";
    if (strncmp(line, label, strlen(label)) == 0) {
        snprintf(build->version, sizeof build->version, "%s", line + strlen(label));
        pt_mask_controls(build->version);
    }
}

// "-fa,   --flash-attn [on|off|auto]   set ...": the flags end at the first that has no comma.
static void read_flags(pt_llamacpp_build *build, const char *line) {
    for (bool more = true; more && *line == '-'; line += strspn(line, ", ")) {
        pt_span flag = {line, strcspn(line, ", ")};
        line += flag.size;
        more = *line == ',';
        size_t used = strlen(build->flags);
        if (flag.data[1] == '-')
            snprintf(build->flags + used, sizeof build->flags - used, "%.*s ", (int)flag.size,
                     flag.data);
        if (pt_span_is(flag, "--flash-attn"))
            build->flash_attention_takes_value = line[0] && line[1] && line[1] != ' ';
    }
}

// "  Vulkan0: Adreno (TM) 750 (11000 MiB, 9000 MiB free)"
static void read_device(pt_llamacpp_build *build, const char *line) {
    const char *colon = strstr(line, ": ");
    const char *sizes = strrchr(line, '(');
    if (strncmp(line, "  ", 2) != 0 || !colon || !sizes || sizes < colon + 3 ||
        !strstr(sizes, " MiB, ") || build->device_count == PT_MAX_ACCELERATORS)
        return;
    pt_span name = {line + 2, (size_t)(colon - line) - 2};
    if (pt_span_is(name, "BLAS")) // A library on the CPU, which holds no layers.
        return;
    pt_accelerator *device = &build->devices[build->device_count++];
    snprintf(device->name, sizeof device->name, "%.*s", (int)name.size, name.data);
    snprintf(device->description, sizeof device->description, "%.*s", (int)(sizes - colon) - 3,
             colon + 2);
    pt_mask_controls(device->name);
    pt_mask_controls(device->description);
    device->memory = strtoull(sizes + 1, NULL, 10) << 20;
    device->free_memory = strtoull(strchr(sizes, ',') + 1, NULL, 10) << 20;
    for (pt_accelerator_kind kind = 0; kind < PT_COUNT(kinds); kind++)
        if (strncmp(name.data, kinds[kind].device_prefix, strlen(kinds[kind].device_prefix)) == 0)
            device->kind = kind;
}

typedef struct deadline {
    const pt_progress *progress;
    double time;
} deadline;

static bool is_in_time(void *context, const char *task, double fraction) {
    (void)task;
    const deadline *limit = context;
    return pt_now() < limit->time &&
           pt_progress_report(limit->progress, "asking llama.cpp", fraction, &(pt_error){0});
}

static bool ask(pt_llamacpp_build *build, const char *flag, const char *workers,
                void (*read_line)(pt_llamacpp_build *, const char *), const pt_progress *progress,
                pt_error *error) {
    const char *path = build->path.text;
    // It loads backends from its working folder too, so that is not the user's.
    pt_launch launch = {.arguments = workers ? (const char *[]){path, "--rpc", workers, flag, NULL}
                                             : (const char *[]){path, flag, NULL},
                        .folder = "/",
                        .hidden = (const char *[]){PT_LLAMACPP_VARIABLES, NULL}};
    deadline limit = {progress, pt_now() + answer_seconds};
    pt_process_result run;
    if (!pt_process_launch(&launch, &(pt_progress){is_in_time, &limit}, &run, error))
        return pt_now() >= limit.time && pt_llamacpp_hung(answer_seconds, pt_span_of(""), error);
    bool answered = run.status == 0 || pt_llamacpp_ended(run.status, pt_span_of(run.output), error);
    for (char *rest = run.output; answered && rest;)
        read_line(build, strsep(&rest, "\n"));
    free(run.output);
    return answered;
}

// A link keeps its own name, by which a program of many commands knows which to run.
static bool locate(const char *given, pt_path *path, pt_error *error) {
    struct stat status;
    pt_path here = {""};
    if (stat(given, &status) != 0 || (given[0] != '/' && !getcwd(here.text, sizeof here.text)))
        return PT_FAIL_ERRNO(error, "cannot find it");
    return pt_path_format(path, error, "%s%s%s%s", here.text, here.text[0] ? "/" : "", given,
                          S_ISDIR(status.st_mode) ? "/" PROGRAM : "");
}

static bool check_flags(const pt_llamacpp_build *build, const char *rpc_workers, pt_error *error) {
    static const char *const needed[] = {"--host", "--slot-save-path", "--list-devices"};
    for (size_t i = 0; i < PT_COUNT(needed); i++)
        if (!pt_llamacpp_has_flag(build, needed[i]))
            return PT_FAIL(error, "it is no llama-server, or too old a one: its --help lacks %s",
                           needed[i]);
    return !rpc_workers || pt_llamacpp_has_flag(build, "--rpc") ||
           PT_FAIL(error, "it was built without RPC");
}

bool pt_llamacpp_inspect(pt_llamacpp_build *build, const char *name, const char *path,
                         const char *rpc_workers, const pt_progress *progress, pt_error *error) {
    *build = (pt_llamacpp_build){.flags = " "};
    snprintf(build->name, sizeof build->name, "%s", name);
    if (locate(path, &build->path, error) &&
        ask(build, "--help", NULL, read_flags, progress, error) &&
        check_flags(build, rpc_workers, error) &&
        ask(build, "--version", NULL, read_version, progress, error) &&
        ask(build, "--list-devices", rpc_workers, read_device, progress, error))
        return true;
    pt_error_prefix(error, "%s", path);
    return false;
}
