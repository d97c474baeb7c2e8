// The probe that asks a real engine.
#pragma once

#include "tune/probe.h"

// The probe changes the engine's config as it goes. Close it before the engine.
bool pt_engine_probe_open(pt_probe *probe, pt_engine *engine, pt_error *error);
void pt_engine_probe_close(pt_probe *probe);
