// A GGUF file from a repository that has only safetensors.
#pragma once

#include "gguf/tensor_type.h"
#include "store/library/hub.h"
#include "store/library/staging.h"

// Fails unless the source's folder has the files of a model, and `quantization` can be made.
bool pt_repository_check_convertible(const pt_repository *repository, const char *quantization,
                                     pt_tensor_type *type, pt_error *error);

// Writes staging->file. No weights are fetched for a model that the converter would refuse by its
// config or its tokenizer.
bool pt_repository_convert(const pt_repository *repository, pt_tensor_type type,
                           pt_staging *staging, const pt_progress *progress, pt_error *error);
