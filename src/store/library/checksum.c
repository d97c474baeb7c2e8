#include "store/library/checksum.h"

#include <inttypes.h>

#include "base/file.h"

pt_checksum pt_checksum_parse(const char *text, size_t digits) {
    pt_checksum checksum = {""};
    if (text && strlen(text) == digits && strspn(text, "0123456789abcdefABCDEF") == digits)
        snprintf(checksum.text, sizeof checksum.text, "%s", text);
    return checksum;
}

bool pt_hasher_start(pt_hasher *hasher, pt_checksum expected, uint64_t size, pt_error *error) {
    pt_hasher_free(hasher);
    hasher->expected = expected;
    bool is_blob = strlen(expected.text) == PT_GIT_BLOB_DIGITS;
    mbedtls_md_type_t type = is_blob ? MBEDTLS_MD_SHA1 : MBEDTLS_MD_SHA256;
    if (mbedtls_md_setup(&hasher->state, mbedtls_md_info_from_type(type), 0) != 0 ||
        mbedtls_md_starts(&hasher->state) != 0)
        return PT_FAIL(error, "Mbed TLS cannot start a checksum");
    if (is_blob) {
        char header[32];
        int length = snprintf(header, sizeof header, "blob %" PRIu64, size);
        pt_hasher_add(hasher, (pt_span){header, (size_t)length + 1});
    }
    return true;
}

void pt_hasher_add(pt_hasher *hasher, pt_span bytes) {
    if (hasher->expected.text[0])
        mbedtls_md_update(&hasher->state, (const unsigned char *)bytes.data, bytes.size);
}

typedef struct file_job {
    pt_hasher *hasher;
    const pt_progress *progress;
} file_job;

static bool add_piece(void *context, pt_span piece, double fraction, pt_error *error) {
    const file_job *job = context;
    pt_hasher_add(job->hasher, piece);
    return pt_progress_report(job->progress, "checking what is already here", fraction, error);
}

bool pt_hasher_add_file(pt_hasher *hasher, const char *path, const pt_progress *progress,
                        pt_error *error) {
    return !hasher->expected.text[0] ||
           pt_visit_file(path, add_piece, &(file_job){hasher, progress}, error);
}

bool pt_hasher_matches(pt_hasher *hasher) {
    unsigned char digest[MBEDTLS_MD_MAX_SIZE];
    if (mbedtls_md_finish(&hasher->state, digest) != 0)
        return false;
    pt_checksum found = {""};
    for (size_t i = 0; 2 * i < strlen(hasher->expected.text); i++)
        snprintf(found.text + 2 * i, 3, "%02x", digest[i]);
    return strcasecmp(found.text, hasher->expected.text) == 0;
}

void pt_hasher_free(pt_hasher *hasher) {
    mbedtls_md_free(&hasher->state);
    mbedtls_md_init(&hasher->state);
}
