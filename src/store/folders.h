// Where palmtune keeps things: under PALMTUNE_HOME, else in the XDG folders.
#pragma once

#include "base/file.h"

#define PT_STATE_SUFFIX ".state" // Such a file's name starts with its model's identity.

// None is created until something is written to it.
typedef struct pt_folders {
    pt_path data;      // What cannot be made again for free: the database.
    pt_path models;    // The library.
    pt_path downloads; // Inside it, and hidden: what is on its way there.
    pt_path stand_ins; // These three are caches, and safe to delete.
    pt_path packed;
    pt_path states;
} pt_folders;

bool pt_folders_find(pt_folders *folders, pt_error *error);
