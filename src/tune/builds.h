// Every build of llama.cpp that is to be had: the registered ones, then those that are found.
#pragma once

#include "engine/llamacpp/builds.h"
#include "store/backends.h"

#define PT_HOW_TO_GET_LLAMACPP                                                                     \
    "put its llama-server on the PATH (in Termux: pkg install llama-cpp), or name one with "       \
    "'palmtune backend add NAME PATH'"

#define PT_APP_IS_CPU_ONLY                                                                         \
    "this app is CPU-only: GPUs and NPUs need llama.cpp, Android runs only programs that came in " \
    "the APK, and this one was built without 'scripts/android --llama-cpp FOLDER'"

enum { PT_MAX_BUILDS = PT_MAX_REGISTERED_BUILDS + PT_MAX_FOUND_BUILDS };

typedef struct pt_builds {
    pt_named_build places[PT_MAX_BUILDS];
    size_t count;
    size_t registered; // So many of the first.
    // From pt_builds_inspect, for each place:
    pt_llamacpp_build builds[PT_MAX_BUILDS];
    pt_error failures[PT_MAX_BUILDS]; // Why it is of no use; otherwise an empty message.
    pt_error unreached;               // Why the workers are not among the devices; likewise.
} pt_builds;

// Those that `engine` stands for: one by its name, all for any build or an empty text, and none
// for the native engine. It runs nothing. Free the result with free().
pt_builds *pt_builds_list(const char *folder, const char *engine, pt_error *error);

// Asks the build at `place` what it can do, and lists the workers' devices too if it reaches them.
// Fails only when it is cancelled.
bool pt_builds_inspect(pt_builds *builds, size_t place, const pt_rpc_workers *workers,
                       const pt_progress *progress, pt_error *error);

// Lists and inspects.
pt_builds *pt_builds_survey(const char *folder, const char *engine, const pt_rpc_workers *workers,
                            const pt_progress *progress, pt_error *error);

// The inspected build called `name`, unless it is of no use.
const pt_llamacpp_build *pt_builds_get(const pt_builds *builds, const char *name, pt_error *error);

// A list of the inspected builds: "name", "path", "registered", "version", "devices" and "error".
json_t *pt_builds_json(const pt_builds *builds);

// Registers the llama-server at `path`, or in the folder `path`, once it has answered as one.
bool pt_builds_add(const char *folder, const char *name, const char *path, pt_llamacpp_build *build,
                   const pt_progress *progress, pt_error *error);

// The build's own spelling of `wanted`: any device, RPC, or names with commas between them. False
// if it lacks one.
bool pt_build_find_device(const pt_llamacpp_build *build, const char *wanted,
                          char device[static PT_MAX_NAME]);
