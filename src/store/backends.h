// What the user has said about backends, in the database in `folder`: named builds of llama.cpp,
// RPC workers, and where models should run.
#pragma once

#include "base/json.h"
#include "engine/config.h"
#include "store/model.h"

enum { PT_MAX_REGISTERED_BUILDS = 14 };

typedef struct pt_named_build {
    char name[PT_MAX_NAME];
    pt_path path;
} pt_named_build;

// In the order of their registering.
bool pt_registered_builds_load(const char *folder, pt_named_build builds[PT_MAX_REGISTERED_BUILDS],
                               size_t *count, pt_error *error);

// Replaces the path of a name that is there. Names differ by more than their letter case.
bool pt_registered_build_save(const char *folder, const char *name, const char *path,
                              pt_error *error);
bool pt_registered_build_remove(const char *folder, const char *name, pt_error *error);

// "HOST:PORT,...", or empty for none.
typedef struct pt_rpc_workers {
    char text[512];
} pt_rpc_workers;

// Also takes "none".
bool pt_rpc_workers_parse(const char *text, pt_rpc_workers *workers, pt_error *error);
bool pt_rpc_workers_load(const char *folder, pt_rpc_workers *workers, pt_error *error);
bool pt_rpc_workers_save(const char *folder, const pt_rpc_workers *workers, pt_error *error);

// The words that are no name of a build or a device. Any letter case will do.
#define PT_CHOICE_AUTO "auto"
#define PT_CHOICE_NATIVE "native"
#define PT_CHOICE_ANY_BUILD "llama.cpp"
#define PT_CHOICE_CPU "cpu"
#define PT_CHOICE_ANY_DEVICE "any"
#define PT_CHOICE_RPC "rpc" // Every worker's devices together.

// Where the user wants a model to run. What is empty is left open.
typedef struct pt_backend_choice {
    char engine[PT_MAX_NAME]; // Native, any build, or a build's name.
    char device[PT_MAX_NAME]; // Auto, CPU, any, RPC, or a device's name.
    bool has_layers;
    size_t layers;
} pt_backend_choice;

// An object of "engine", "device" and "layers", without those that are left open.
json_t *pt_backend_choice_json(const pt_backend_choice *choice);

// The backend setting of `model`, or the overall one for NULL. It is all zeros if none is stored,
// and saving zeros takes it away.
bool pt_backend_choice_load(const char *folder, const pt_model_file *model,
                            pt_backend_choice *choice, pt_error *error);
bool pt_backend_choice_save(const char *folder, const pt_model_file *model,
                            const pt_backend_choice *choice, pt_error *error);
