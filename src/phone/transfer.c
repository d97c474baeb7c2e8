#include "phone/transfer.h"

#include <stdlib.h>

#include "device/system_files.h"
#include "store/library/checksum.h"

bool pt_phone_compare(pt_adb *adb, const char *local, const char *remote,
                      const pt_progress *progress, bool *same, pt_error *error) {
    pt_adb_answer sum;
    *same = false;
    if (!pt_adb_ask_briefly(adb, PT_WORDS("sha256sum", remote), progress, &sum, error))
        return false;
    sum.text[PT_SHA256_DIGITS] = '\0';
    pt_checksum expected = pt_checksum_parse(sum.text, PT_SHA256_DIGITS);
    if (!expected.text[0])
        return true;
    pt_hasher hasher = {0};
    bool compared = pt_hasher_start(&hasher, expected, 0, error) &&
                    pt_hasher_add_file(&hasher, local, progress, error);
    *same = compared && pt_hasher_matches(&hasher);
    pt_hasher_free(&hasher);
    return compared;
}

bool pt_phone_push(pt_adb *adb, const char *local, const char *remote, const pt_notes *notes,
                   const pt_progress *progress, pt_error *error) {
    // So that adb takes it neither for an option nor for a link.
    pt_path real;
    if (!realpath(local, real.text))
        return PT_FAIL_ERRNO(error, "cannot open %s", local);
    pt_path task = pt_system_format("pushing %.200s", pt_last_part(local));
    pt_note(notes, "%s", task.text);
    char *output = pt_adb_command(adb, PT_WORDS("push", real.text, remote), PT_ADB_LENGTHY,
                                  PT_SUBTASK(progress, task.text, 0), error);
    free(output);
    return output != NULL;
}

bool pt_phone_update(pt_adb *adb, const char *local, const char *remote, const pt_notes *notes,
                     const pt_progress *progress, pt_error *error) {
    bool same;
    return pt_phone_compare(adb, local, remote, progress, &same, error) &&
           (same || pt_phone_push(adb, local, remote, notes, progress, error));
}

bool pt_phone_update_program(pt_adb *adb, const char *local, const char *remote,
                             const pt_notes *notes, const pt_progress *progress, pt_error *error) {
    return pt_phone_update(adb, local, remote, notes, progress, error) &&
           pt_adb_do(adb, PT_WORDS("chmod", "755", remote), progress, error);
}
