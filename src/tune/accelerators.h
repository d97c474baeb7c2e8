// The GPUs, NPUs and RPC workers that llama.cpp reaches here, and why others are missing.
#pragma once

#include "device/device.h"
#include "tune/builds.h"

// An object of "builds", "accelerators" and "missing_accelerators", which docs/backends.md
// describes. With a `root`, the device is a copy of another's files, and so has no builds.
json_t *pt_accelerators_report(const pt_device *device, const char *root,
                               const pt_progress *progress, pt_error *error);

// Notes that a tune has tried the build's `accelerator`, which is then no longer a candidate.
// `rejection` is empty if it was timed.
bool pt_accelerator_note_trial(const char *folder, const pt_device *device,
                               const pt_llamacpp_build *build, const char *accelerator,
                               const char *rejection, pt_error *error);
