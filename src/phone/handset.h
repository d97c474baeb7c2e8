// What a phone is, found by running palmtune on it.
#pragma once

#include "base/notes.h"
#include "device/device.h"
#include "phone/adb.h"

#define PT_PHONE_PROGRAM (PT_PHONE_FOLDER "/palmtune")

typedef struct pt_handset {
    pt_device device;
    pt_adb_answer maker, model, chip, android; // Empty when unknown.
} pt_handset;

// The program must be on the phone already.
bool pt_handset_detect(pt_handset *handset, pt_adb *adb, const pt_progress *progress,
                       pt_error *error);

// Adds its "name", "chip" and "android" to the "device" of a result.
void pt_handset_describe(const pt_handset *handset, json_t *device);
