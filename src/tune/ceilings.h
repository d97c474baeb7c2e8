// The two speeds that bound a model's: decode cannot outrun memory, nor prefill the int8 products.
#pragma once

#include "device/device.h"
#include "engine/config.h"

typedef struct pt_ceilings {
    pt_tier tier;   // The default one,
    size_t threads; // on the default prefill team.
    size_t buffer_bytes;
    double bytes_per_second;    // Reading one word of each cache line of the buffer.
    double int8_ops_per_second; // Two for each multiply-add, of a panel that stays in the cache.
} pt_ceilings;

// Each is the best of a few short runs. `device` must be this machine.
bool pt_ceilings_measure(const pt_device *device, pt_ceilings *ceilings, pt_error *error);
