// The settings that a phone has while it is measured. The old values are written to the phone
// before any changes, so that a later run can put them back, from any computer.
#pragma once

#include "base/json.h"
#include "base/notes.h"
#include "phone/adb.h"

// Turns on airplane mode, unless adb needs the Wi-Fi, and wakes the screen and keeps it on. A
// setting that the phone refuses is only noted. Returns an object of each setting's value from now
// on.
json_t *pt_phone_settings_hold(pt_adb *adb, const pt_notes *notes, pt_error *error);

// Puts back what this run or an earlier one changed, and says whether there was any. It cannot be
// cancelled.
bool pt_phone_settings_restore(pt_adb *adb, bool *changed, pt_error *error);
