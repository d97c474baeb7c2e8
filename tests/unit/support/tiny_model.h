// Stand-ins small enough to run under an emulator, and what the engine's tests do with them.
#pragma once

#include "engine/engine.h"
#include "gguf/stand_in/stand_in.h"
#include "support/scratch.h"

// No multiple of a chunk, like the feed-forward width.
enum { TINY_VOCABULARY = 300, TINY_TEXT = 520, TINY_WINDOW = 21 };

// Two layers, whose heads are narrower than the cache's; more if the family has several kinds.
pt_stand_in_shape tiny_shape(const pt_family_plan *family);

pt_path write_tiny(void **state, const char *name, pt_stand_in_shape shape, const char *quant);

// One thread, and a context of TINY_TEXT.
pt_config tiny_config(pt_tier tier, pt_kv_type kv_type, size_t batch);

// Calls `check` with each tier that runs here and each KV type, on a batch of 64.
void for_each_config(const char *path, void (*check)(const char *path, pt_config config));

// Part of one seeded text of TINY_TEXT tokens.
pt_tokens tiny_text(size_t first, size_t end);

// An on_logits for an array of rows, one a position.
void keep_logits(void *rows, size_t position, const float *logits);

pt_engine *open_engine(const char *path, pt_config config, const char *cache_folder);
