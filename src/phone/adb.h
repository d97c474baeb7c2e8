// One phone, reached through the user's adb. Its serial number is in no message once it is found.
#pragma once

#include "base/process.h"

// All that the harness keeps on a phone is in here. The shell user may run programs from it.
#define PT_PHONE_FOLDER "/data/local/tmp/palmtune"

#define PT_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

// How long a command may take, in seconds.
enum { PT_ADB_BRIEF = 120, PT_ADB_LENGTHY = 3600 };

typedef struct pt_adb {
    char serial[256];
    bool wireless; // Airplane mode would cut it off.
    bool lost;     // From then on, every command fails at once.
} pt_adb;

// `serial` is NULL for ANDROID_SERIAL's phone, or else the only one.
bool pt_adb_find(pt_adb *adb, const char *serial, const pt_progress *progress, pt_error *error);

// Whether it is still connected. `error` is untouched if it is.
bool pt_adb_check(pt_adb *adb, const pt_progress *progress, pt_error *error);

// One of adb's own commands, such as push, which must succeed. The caller frees what it printed.
char *pt_adb_command(pt_adb *adb, const char *const *words, double seconds,
                     const pt_progress *progress, pt_error *error);

// pt_process_launch on the phone, where each word stays one argument whatever it holds. The output
// has no white space at its end.
bool pt_adb_launch(pt_adb *adb, const pt_launch *launch, double seconds,
                   const pt_progress *progress, pt_process_result *result, pt_error *error);

// A brief command on the phone, which must succeed.
bool pt_adb_do(pt_adb *adb, const char *const *words, const pt_progress *progress, pt_error *error);

// What a brief command prints, which the caller frees. It is empty if the command fails, and NULL
// only if the phone does not answer.
char *pt_adb_ask(pt_adb *adb, const char *const *words, const pt_progress *progress,
                 pt_error *error);

typedef struct pt_adb_answer {
    char text[128];
} pt_adb_answer;

// The same for a word or a name. A longer answer is cut.
bool pt_adb_ask_briefly(pt_adb *adb, const char *const *words, const pt_progress *progress,
                        pt_adb_answer *answer, pt_error *error);
