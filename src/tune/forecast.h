// How fast a model that is not here yet would write, from what this device has measured. Each token
// reads all the weights once, so the rate follows from the bytes that are read in a second.
#pragma once

#include "base/json.h"
#include "device/device.h"

typedef struct pt_forecast {
    json_t *runs;            // From stored results: pairs of bytes a token and tokens a second.
    double bytes_per_second; // Of memory, measured only if there are no runs; 0 when unknown.
} pt_forecast;

// With nothing stored it measures for a fraction of a second, once for a device, and only while no
// model runs. Knowing nothing is a success.
bool pt_forecast_load(pt_forecast *forecast, const pt_device *device, pt_error *error);
void pt_forecast_free(pt_forecast *forecast);

// "results", "bandwidth", or NULL when nothing is known.
const char *pt_forecast_basis(const pt_forecast *forecast);

// Tokens a second with a short context, or NAN.
double pt_forecast_rate(const pt_forecast *forecast, uint64_t decode_bytes);
