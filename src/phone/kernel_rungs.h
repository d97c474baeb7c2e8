// The rungs of our own engine: one for each tier of kernels.
#pragma once

#include "phone/app.h"
#include "phone/ladder.h"

// Where they run, which must outlive the ladder.
typedef struct pt_kernel_site {
    pt_adb *adb;
    const char *model; // Its path on the phone, for a run in the shell.
    pt_phone_app *app; // NULL for such a run.
} pt_kernel_site;

// Adds the tiers of the device's architecture, rejecting those that its chip cannot run.
void pt_add_kernel_rungs(pt_ladder *ladder, const pt_device *device, pt_kernel_site *site);
