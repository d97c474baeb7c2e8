// From what a user calls a model to its file.
#pragma once

#include "base/file.h"
#include "base/progress.h"

typedef struct pt_model_file {
    const char *name; // As the user gave it.
    pt_path path;
    bool stand_in;     // Its weights are random: it times like the real model, and says nonsense.
    char identity[33]; // A hash of its size and samples of its content; moving it changes nothing.
    uint64_t size;
    uint64_t decode_bytes;    // What each decoded token reads of it.
    const char *quantization; // Such as "Q4_K_M"; NULL if the file has no label that we know.
} pt_model_file;

#define PT_STAND_IN_NOTE "%s is a stand-in: it has the real model's speed, but random weights"

// `name` is a path, a name in the library or "shape:NAME:QUANT", and must outlive `model`. A file
// that exists wins over a library name.
bool pt_model_file_find(pt_model_file *model, const char *name, const pt_progress *progress,
                        pt_error *error);
