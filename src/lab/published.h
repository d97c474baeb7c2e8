// Published figures for four phones, to set a device's own beside.
#pragma once

#include "store/result.h"

// A list of results, the latest first, each with its "credit" and a link to its "source".
json_t *pt_published_results(void);
