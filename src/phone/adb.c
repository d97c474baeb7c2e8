#include "phone/adb.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/numbers.h"
#include "device/system_files.h"

// The phone prints this first. Without it, what came is adb's own complaint.
#define GREETING "palmtune-begins"

enum { STATUS_HUNG_UP = 255 }; // adb's, when the stream ends before the command's status.

typedef struct deadline {
    const pt_progress *outer;
    double end;
} deadline;

static bool report_until(void *context, const char *task, double fraction) {
    (void)task; // It is only the program's name.
    const deadline *limit = context;
    return pt_now() < limit->end &&
           pt_progress_report(limit->outer, "waiting for the phone", fraction, &(pt_error){0});
}

// Ending adb makes the phone hang up on the command, so that ends too.
static bool run(const char *const *arguments, double seconds, const pt_progress *progress,
                pt_process_result *result, pt_error *error) {
    deadline limit = {progress, pt_now() + seconds};
    if (!pt_process_run(arguments, &(pt_progress){report_until, &limit}, result, error)) {
        if (pt_now() >= limit.end)
            pt_error_set(error, "adb did not finish within %.0f seconds", seconds);
        return false;
    }
    size_t size = strlen(result->output);
    while (size && isspace((unsigned char)result->output[size - 1]))
        result->output[--size] = '\0';
    return true;
}

static void lose(pt_adb *adb, pt_error *error) {
    adb->lost = true;
    pt_error_set(error, "the phone is no longer connected: check its %s",
                 adb->wireless ? "Wi-Fi" : "cable");
}

static bool run_for(pt_adb *adb, const char *const *words, double seconds,
                    const pt_progress *progress, pt_process_result *result, pt_error *error) {
    const char *arguments[8] = {"adb", "-s", adb->serial};
    for (size_t count = 3; *words; words++) {
        assert(count + 1 < PT_COUNT(arguments));
        arguments[count++] = *words;
    }
    if (!adb->lost)
        return run(arguments, seconds, progress, result, error);
    lose(adb, error);
    return false;
}

static bool run_shell(pt_adb *adb, const char *line, double seconds, const pt_progress *progress,
                      pt_process_result *result, pt_error *error) {
    if (!run_for(adb, PT_WORDS("shell", line), seconds, progress, result, error))
        return false;
    const char *greeting = strstr(result->output, GREETING);
    if (!greeting) {
        free(result->output);
        lose(adb, error);
        return false;
    }
    const char *rest = greeting + strlen(GREETING);
    rest += *rest == '\n';
    memmove(result->output, rest, strlen(rest) + 1);
    return true;
}

bool pt_adb_check(pt_adb *adb, const pt_progress *progress, pt_error *error) {
    pt_process_result result;
    if (!run_shell(adb, "echo " GREETING, PT_ADB_BRIEF, progress, &result, error))
        return false;
    free(result.output);
    return true;
}

char *pt_adb_command(pt_adb *adb, const char *const *words, double seconds,
                     const pt_progress *progress, pt_error *error) {
    pt_process_result result;
    if (!run_for(adb, words, seconds, progress, &result, error))
        return NULL;
    if (result.status == 0)
        return result.output;
    if (pt_adb_check(adb, progress, error))
        pt_process_fail(&result, "adb", pt_system_format("%s failed", words[0]).text, error);
    free(result.output);
    return NULL;
}

// adb joins its arguments and hands them to the phone's shell unquoted.
static void add_quoted(pt_buffer *line, const char *word) {
    pt_buffer_add_text(line, " '");
    for (; *word; word++)
        pt_buffer_add(line, *word == '\'' ? pt_span_of("'\\''") : (pt_span){word, 1});
    pt_buffer_add_text(line, "'");
}

// With exec, since the phone hangs up on the shell alone, and not on its children.
static void compose(pt_buffer *line, const pt_launch *launch) {
    pt_buffer_add_text(line, "exec 2>&1; echo " GREETING);
    if (launch->folder) {
        pt_buffer_add_text(line, " && cd");
        add_quoted(line, launch->folder);
    }
    for (const char *const *variable = launch->added; variable && *variable; variable++) {
        pt_buffer_add_text(line, " && export");
        add_quoted(line, *variable);
    }
    pt_buffer_add_text(line, " && exec");
    for (const char *const *word = launch->arguments; *word; word++)
        add_quoted(line, *word);
}

bool pt_adb_launch(pt_adb *adb, const pt_launch *launch, double seconds,
                   const pt_progress *progress, pt_process_result *result, pt_error *error) {
    pt_buffer line = {0};
    compose(&line, launch);
    bool ran = pt_buffer_check(&line, error) &&
               run_shell(adb, line.data, seconds, progress, result, error);
    pt_buffer_free(&line);
    if (!ran || result->status != STATUS_HUNG_UP || pt_adb_check(adb, progress, error))
        return ran;
    free(result->output);
    return false;
}

bool pt_adb_do(pt_adb *adb, const char *const *words, const pt_progress *progress,
               pt_error *error) {
    pt_process_result result;
    if (!pt_adb_launch(adb, &(pt_launch){.arguments = words}, PT_ADB_BRIEF, progress, &result,
                       error))
        return false;
    bool done =
        result.status == 0 || pt_process_fail(&result, words[0], "failed on the phone", error);
    free(result.output);
    return done;
}

char *pt_adb_ask(pt_adb *adb, const char *const *words, const pt_progress *progress,
                 pt_error *error) {
    pt_process_result result;
    if (!pt_adb_launch(adb, &(pt_launch){.arguments = words}, PT_ADB_BRIEF, progress, &result,
                       error))
        return NULL;
    if (result.status != 0)
        result.output[0] = '\0';
    return result.output;
}

bool pt_adb_ask_briefly(pt_adb *adb, const char *const *words, const pt_progress *progress,
                        pt_adb_answer *answer, pt_error *error) {
    char *text = pt_adb_ask(adb, words, progress, error);
    if (!text)
        return false;
    pt_system_copy_label(answer->text, sizeof answer->text, text);
    free(text);
    return true;
}

static bool check_state(const char *serial, const char *state, pt_error *error) {
    if (strcmp(state, "device") == 0)
        return true;
    if (strcmp(state, "unauthorized") == 0 || strcmp(state, "authorizing") == 0)
        return PT_FAIL(error,
                       "the phone %s has not authorized this computer: unlock it, and allow "
                       "USB debugging when it asks",
                       serial);
    return PT_FAIL(error, "the phone %s is not ready, and adb says: %s", serial, state);
}

// Each phone's line is its serial number, a tab and its state.
static bool choose(pt_adb *adb, char *listing, const char *wanted, pt_error *error) {
    pt_buffer all = {0};
    size_t matches = 0;
    const char *chosen_state = NULL;
    const char *serial;
    const char *state;
    while (pt_system_next_field(&listing, '\t', &serial, &state)) {
        pt_buffer_print(&all, "%s%s", all.size ? ", " : "", serial);
        if (wanted && strcmp(serial, wanted) != 0)
            continue;
        matches++;
        chosen_state = state;
        snprintf(adb->serial, sizeof adb->serial, "%s", serial);
    }
    if (all.size == 0)
        pt_error_set(error, "no phone is connected: plug one in, and turn on USB debugging in its "
                            "developer options");
    else if (matches == 0)
        pt_error_set(error, "the phone %s is not connected; adb has %s", wanted, all.data);
    else if (matches > 1)
        pt_error_set(error, "%zu phones are connected: choose among %s with -s", matches, all.data);
    pt_buffer_free(&all);
    return matches == 1 && check_state(adb->serial, chosen_state, error);
}

// Only a USB connection has a device path, and an emulator needs no radio.
static bool find_link(pt_adb *adb, const pt_progress *progress, pt_error *error) {
    char *path = pt_adb_command(adb, PT_WORDS("get-devpath"), PT_ADB_BRIEF, progress, error);
    if (!path)
        return false;
    adb->wireless = strstr(path, "unknown") && strstr(adb->serial, "emulator-") != adb->serial;
    free(path);
    return true;
}

bool pt_adb_find(pt_adb *adb, const char *serial, const pt_progress *progress, pt_error *error) {
    *adb = (pt_adb){0};
    serial = serial ? serial : getenv("ANDROID_SERIAL");
    pt_process_result listing;
    if (!run(PT_WORDS("adb", "devices"), PT_ADB_BRIEF, progress, &listing, error)) {
        if (!error->cancelled)
            pt_error_prefix(error, "this needs adb, from Android's platform tools");
        return false;
    }
    bool found = listing.status == 0
                     ? choose(adb, listing.output, serial && *serial ? serial : NULL, error)
                     : pt_process_fail(&listing, "adb", "cannot list the phones", error);
    free(listing.output);
    return found && find_link(adb, progress, error);
}
