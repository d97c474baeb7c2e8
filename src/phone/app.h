// Measuring inside the Android app, through the API of its console, which adb forwards.
#pragma once

#include "phone/ladder.h"
#include "store/model.h"

typedef struct pt_phone_app {
    pt_adb *adb;
    char key[128];
    unsigned port; // On this computer; 0 until it is forwarded.
    char model[64];
} pt_phone_app;

// Installs the APK, unless the phone has that very file.
bool pt_phone_app_install(pt_adb *adb, const char *apk, const pt_notes *notes,
                          const pt_progress *progress, pt_error *error);

// Brings the app to the front, and puts the model in its library unless it is there. Close it even
// after a failure.
bool pt_phone_app_open(pt_phone_app *app, pt_adb *adb, const pt_model_file *model,
                       const pt_notes *notes, const pt_progress *progress, pt_error *error);
void pt_phone_app_close(pt_phone_app *app);

// A row as in `bench -o json`. `app_failed` is set unless the fault lies with these settings alone.
json_t *pt_phone_app_bench(const pt_phone_app *app, pt_tier tier, const pt_rung_task *task,
                           const pt_progress *progress, bool *app_failed, pt_error *error);
