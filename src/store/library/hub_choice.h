// Which of a repository's GGUF files a source means.
#pragma once

#include "store/library/hub.h"

// A NULL file->path, with success, means that the repository has no model as GGUF.
bool pt_repository_choose_gguf(const pt_repository *repository, pt_hub_file *file, pt_error *error);
