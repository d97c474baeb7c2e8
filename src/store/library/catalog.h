// The models that palmtune offers by name, and where each one's files are.
#pragma once

#include <stdint.h>

#include "base/span.h"

enum { PT_MAX_VARIANTS = 3 };

typedef struct pt_catalog_variant {
    const char *quantization;
    uint64_t size; // Of the published file; 0 when it has to be worked out from the shape.
} pt_catalog_variant;

typedef struct pt_catalog_model {
    const char *name; // Also that of its stand-in shape.
    const char *title;
    const char *architecture;
    const char *licence;
    const char *repository;
    const char *file_stem; // Its GGUF files are STEM-QUANT.gguf. NULL when it is converted.
    pt_catalog_variant variants[PT_MAX_VARIANTS]; // The default first; the rest may be zeros.
} pt_catalog_model;

// NULL past the last.
const pt_catalog_model *pt_catalog_at(size_t index);

// NULL if there is none. Letter case does not matter.
const pt_catalog_model *pt_catalog_find(pt_span name);

// What a variant gives and costs, in plain words.
const char *pt_catalog_trade_off(const pt_catalog_variant *variant);
