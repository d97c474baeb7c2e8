// A tune as a result, with every sample. docs/tuning.md lists what it adds to the format.
#pragma once

#include "tune/findings.h"
#include "tune/setup.h"

// `findings` is NULL if the search did not finish. The caller releases the result.
json_t *pt_record_tune(const pt_setup *setup, const pt_search *search, const pt_contest *contest,
                       const pt_findings *findings);

// One of its arms so far, from a race of `search` or of `contest`. The caller releases it.
json_t *pt_record_arm(const pt_search *search, const pt_contest *contest, const pt_race *race,
                      const pt_arm *arm);
