// `palmtune phone`: from a phone on a cable to a result with a ladder of kernels and builds.
#pragma once

#include "phone/builds.h"

typedef struct pt_phone_request {
    const char *serial;  // NULL for ANDROID_SERIAL's phone, or else the only one.
    const char *model;   // As for pt_model_file_find.
    const char *program; // palmtune for the phone; NULL for the one that scripts/android builds.
    bool in_app;
    const char *apk;        // NULL, or the app to install first.
    pt_phone_build *builds; // These run only in the shell.
    size_t build_count;
    pt_ladder_method method; // With no thread counts, the chip's cores decide them.
    const char *folder;      // For the result's file.
} pt_phone_request;

typedef struct pt_phone_outcome {
    json_t *result; // NULL if nothing was measured. The caller releases it.
    pt_path file;   // Empty if it was not written.
    int64_t number; // In `lab`; 0 if it was not stored.
} pt_phone_outcome;

// A run that fails or is cancelled still keeps what it had measured, and restores the settings.
bool pt_phone_measure(const pt_phone_request *request, const pt_notes *notes,
                      const pt_progress *progress, pt_phone_outcome *outcome, pt_error *error);

// Restores what a run that was cut off left changed. `remove_files` then removes all that was
// pushed.
bool pt_phone_tidy(const char *serial, bool remove_files, const pt_notes *notes,
                   const pt_progress *progress, pt_error *error);
