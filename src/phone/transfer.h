// Copying files to a phone.
#pragma once

#include "base/notes.h"
#include "phone/adb.h"

// Whether the phone's file at `remote` has the content of `local`. A missing one does not.
bool pt_phone_compare(pt_adb *adb, const char *local, const char *remote,
                      const pt_progress *progress, bool *same, pt_error *error);

// Makes the folders on the way. The copy has the file's permissions.
bool pt_phone_push(pt_adb *adb, const char *local, const char *remote, const pt_notes *notes,
                   const pt_progress *progress, pt_error *error);

// Pushes only if they differ, which also mends a copy that was cut short.
bool pt_phone_update(pt_adb *adb, const char *local, const char *remote, const pt_notes *notes,
                     const pt_progress *progress, pt_error *error);

// The same, and lets the copy be run.
bool pt_phone_update_program(pt_adb *adb, const char *local, const char *remote,
                             const pt_notes *notes, const pt_progress *progress, pt_error *error);
