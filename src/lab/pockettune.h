// The results of PocketTune, which runs builds of llama-bench on a phone over adb.
#pragma once

#include "store/result.h"

#define PT_POCKETTUNE_SCHEMA "pockettune.bench.v1"

// A new result of ours, not yet checked, with an arm for each build and settings. Only members that
// we know carry over, since the originals hold the phone's serial number.
json_t *pt_pockettune_convert(json_t *file, pt_error *error);
