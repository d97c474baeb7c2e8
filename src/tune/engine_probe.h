// The probe that asks real engines, with one model in memory at a time.
#pragma once

#include "tune/builds.h"
#include "tune/probe.h"
#include "tune/setup.h"

// Takes over `engine`, which has the setup's config, even if it fails. For a config on another
// backend, it closes that and opens one of the inspected `builds`. Both must outlive the probe.
bool pt_engine_probe_open(pt_probe *probe, pt_engine *engine, const pt_setup *setup,
                          const pt_builds *builds, pt_error *error);
void pt_engine_probe_close(pt_probe *probe);
