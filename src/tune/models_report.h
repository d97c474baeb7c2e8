// The library, the catalog as this device would run it, and the storage in use, as one document.
#pragma once

#include "base/json.h"

// docs/library.md describes its members. It may measure as pt_forecast_load does.
json_t *pt_models_report(pt_error *error);
