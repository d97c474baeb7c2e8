// A repository on Hugging Face, or on a server that answers as it does.
#pragma once

#include "base/json.h"
#include "store/library/download.h"
#include "store/library/source.h"

typedef struct pt_hub {
    pt_path endpoint; // With no '/' at its end.
    char token[1024]; // Empty for none. It goes to the endpoint and nowhere else.
} pt_hub;

// The endpoint is HF_ENDPOINT, if that is set. A NULL token stands for HF_TOKEN.
bool pt_hub_init(pt_hub *hub, const char *token, pt_error *error);

typedef struct pt_repository {
    const pt_hub *hub;
    const pt_source *source;
    json_t *files; // The hub's entries by their paths. The caller releases it.
} pt_repository;

bool pt_repository_list(pt_repository *repository, const pt_progress *progress, pt_error *error);

typedef struct pt_hub_file {
    const char *path; // NULL if the repository lacks the file.
    uint64_t size;
    pt_checksum checksum;
} pt_hub_file;

pt_hub_file pt_repository_file(const pt_repository *repository, const char *path);

// `magic` is as in pt_download.
bool pt_repository_download(const pt_repository *repository, const pt_hub_file *file,
                            const char *to, const char *magic, const pt_progress *progress,
                            pt_error *error);
