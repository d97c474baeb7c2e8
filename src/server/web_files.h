// The console's page. The build generates these two from web/.
#pragma once

#include "base/buffer.h"

typedef struct pt_web_file {
    const char *path;           // A file's name with no folder, such as "index.html".
    const char *type;           // Such as "text/html; charset=utf-8".
    const unsigned char *bytes; // Not compressed.
    size_t size;
} pt_web_file;

extern const pt_web_file pt_web_files[];
extern const size_t pt_web_file_count;

static inline pt_span pt_web_file_bytes(const pt_web_file *file) {
    return (pt_span){(const char *)file->bytes, file->size};
}
