// A file's checksum as a hub lists it, worked out as the bytes arrive.
#pragma once

#include <mbedtls/md.h>
#include <stdint.h>

#include "base/progress.h"
#include "base/span.h"

// In hexadecimal: a SHA-256, or Git's SHA-1 of a blob. Empty when there is none.
typedef struct pt_checksum {
    char text[65];
} pt_checksum;

enum { PT_SHA256_DIGITS = 64, PT_GIT_BLOB_DIGITS = 40 };

// Empty unless `text`, which may be NULL, is that many digits.
pt_checksum pt_checksum_parse(const char *text, size_t digits);

typedef struct pt_hasher {
    mbedtls_md_context_t state;
    pt_checksum expected;
} pt_hasher;

// `size` is the whole file's. Start the hasher zeroed; it can be started again. With nothing
// expected it does no work, and everything matches.
bool pt_hasher_start(pt_hasher *hasher, pt_checksum expected, uint64_t size, pt_error *error);
void pt_hasher_add(pt_hasher *hasher, pt_span bytes);
bool pt_hasher_add_file(pt_hasher *hasher, const char *path, const pt_progress *progress,
                        pt_error *error);
bool pt_hasher_matches(pt_hasher *hasher);
void pt_hasher_free(pt_hasher *hasher);
