// The native engine's figures for a model of which only the shape is known.
#pragma once

#include "engine/engine.h"
#include "gguf/type_mix.h"

// The engine only describes and gives footprints.
pt_engine *pt_native_engine_outline(const pt_model_plan *plan, const pt_type_mix *mix,
                                    pt_error *error);
