// The builds of llama.cpp on this machine: where each one's llama-server is, and what it can do.
#pragma once

#include "base/file.h"
#include "base/progress.h"
#include "engine/config.h"

typedef enum pt_accelerator_kind {
    PT_ACCELERATOR_OTHER,
    PT_ACCELERATOR_VULKAN,
    PT_ACCELERATOR_OPENCL,
    PT_ACCELERATOR_HEXAGON,
    PT_ACCELERATOR_RPC,
} pt_accelerator_kind;

// "other", "Vulkan", "OpenCL", "Hexagon" or "RPC".
const char *pt_accelerator_kind_name(pt_accelerator_kind kind);

typedef struct pt_accelerator {
    char name[PT_MAX_NAME]; // As --device takes it, such as "Vulkan0".
    char description[128];
    pt_accelerator_kind kind;
    uint64_t memory, free_memory; // Bytes; 0 when the driver does not say.
} pt_accelerator;

enum { PT_MAX_ACCELERATORS = 16, PT_MAX_FOUND_BUILDS = 2 };

// A plain value, with nothing to free.
typedef struct pt_llamacpp_build {
    char name[PT_MAX_NAME];
    pt_path path;      // Of its llama-server.
    char version[64];  // What --version prints after "version: ".
    char flags[16384]; // The long options in its --help; ask pt_llamacpp_has_flag.
    bool flash_attention_takes_value;
    pt_accelerator devices[PT_MAX_ACCELERATORS]; // The CPU is not among them.
    size_t device_count;
} pt_llamacpp_build;

// `flag` is a long option, such as "--rpc".
bool pt_llamacpp_has_flag(const pt_llamacpp_build *build, const char *flag);

typedef struct pt_llamacpp_place {
    const char *name; // "bundled" beside our program, "system" on the PATH.
    pt_path path;
} pt_llamacpp_place;

// Looks for llama-server beside our program, then on the PATH, and runs nothing. Returns the count.
size_t pt_llamacpp_find(pt_llamacpp_place places[static PT_MAX_FOUND_BUILDS]);

// Asks the llama-server at `path`, or in the folder `path`, for its version, flags and devices. It
// takes about a second. A program that crashes, hangs or is no llama-server gives an error that
// says so. `rpc_workers` is NULL, or "HOST:PORT,...": their devices are then listed too.
bool pt_llamacpp_inspect(pt_llamacpp_build *build, const char *name, const char *path,
                         const char *rpc_workers, const pt_progress *progress, pt_error *error);
