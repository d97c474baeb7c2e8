#include "phone/settings.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "device/system_files.h"

#define JOURNAL (PT_PHONE_FOLDER "/settings-to-restore") // A line of KEY=VALUE for each.
#define UNSET "null"                                     // What `settings get` prints then.

typedef struct setting {
    const char *table;
    const char *key;
    const char *held;
    bool is_airplane_mode;
} setting;

static const setting settings[] = {
    {"global", "stay_on_while_plugged_in", "15", false}, // A bit for each kind of charger.
    {"system", "screen_off_timeout", "86400000", false}, // For a phone on its battery.
    {"global", "airplane_mode_on", "1", true},
};

// Anything else is a complaint, which must never be written back as a value.
static bool is_value(const char *text) {
    return strcmp(text, UNSET) == 0 || !isnan(pt_system_parse(text, ""));
}

static bool get(pt_adb *adb, const setting *item, pt_adb_answer *value, pt_error *error) {
    if (!pt_adb_ask_briefly(adb, PT_WORDS("settings", "get", item->table, item->key), NULL, value,
                            error))
        return false;
    if (item->is_airplane_mode && strcmp(value->text, UNSET) == 0)
        *value = (pt_adb_answer){"0"};
    return true;
}

// Writing airplane mode's setting alone would switch no radio.
static bool put(pt_adb *adb, const setting *item, const char *value, pt_error *error) {
    if (item->is_airplane_mode)
        return pt_adb_do(adb,
                         PT_WORDS("cmd", "connectivity", "airplane-mode",
                                  strcmp(value, "0") == 0 ? "disable" : "enable"),
                         NULL, error);
    if (strcmp(value, UNSET) == 0)
        return pt_adb_do(adb, PT_WORDS("settings", "delete", item->table, item->key), NULL, error);
    return pt_adb_do(adb, PT_WORDS("settings", "put", item->table, item->key, value), NULL, error);
}

// Leaves the value that the phone then has in `now`.
static bool change(pt_adb *adb, const setting *item, const char *value, pt_adb_answer *now,
                   pt_error *error) {
    if (!get(adb, item, now, error))
        return false;
    if (strcmp(now->text, value) == 0)
        return true;
    return put(adb, item, value, error) && get(adb, item, now, error) &&
           (strcmp(now->text, value) == 0 || PT_FAIL(error, "the phone ignored the change"));
}

static bool can_hold(const pt_adb *adb, const setting *item, const pt_adb_answer *value) {
    return is_value(value->text) && !(item->is_airplane_mode && adb->wireless);
}

static bool write_journal(pt_adb *adb, pt_adb_answer *values, pt_error *error) {
    static const char script[] = "printf %s \"$1\" >\"$0.part\" && mv \"$0.part\" \"$0\"";
    pt_buffer lines = {0};
    bool known = true;
    for (size_t i = 0; known && i < PT_COUNT(settings); i++) {
        known = get(adb, &settings[i], &values[i], error);
        if (known && can_hold(adb, &settings[i], &values[i]))
            pt_buffer_print(&lines, "%s=%s\n", settings[i].key, values[i].text);
    }
    bool written =
        known && pt_buffer_check(&lines, error) &&
        pt_adb_do(adb, PT_WORDS("sh", "-c", script, JOURNAL, pt_buffer_span(&lines).data), NULL,
                  error);
    pt_buffer_free(&lines);
    return written;
}

static bool hold(pt_adb *adb, const setting *item, pt_adb_answer *value, const pt_notes *notes,
                 pt_error *error) {
    if (strcmp(value->text, item->held) == 0)
        return true;
    if (!is_value(value->text))
        pt_note(notes, "going on without %s, which cannot be read", item->key);
    else if (!can_hold(adb, item, value))
        pt_note(notes, "airplane mode stays off, since it would cut off wireless adb");
    else if (!change(adb, item, item->held, value, error) && !adb->lost)
        pt_note(notes, "going on without %s: %s", item->key, error->message);
    return !adb->lost;
}

json_t *pt_phone_settings_hold(pt_adb *adb, const pt_notes *notes, pt_error *error) {
    pt_adb_answer values[PT_COUNT(settings)];
    if (!write_journal(adb, values, error))
        return NULL;
    pt_adb_answer ignored; // Some phones refuse input, and their screen is checked anyway.
    if (!pt_adb_ask_briefly(adb, PT_WORDS("input", "keyevent", "KEYCODE_WAKEUP"), NULL, &ignored,
                            error))
        return NULL;
    json_t *held = json_object();
    for (size_t i = 0; i < PT_COUNT(settings); i++) {
        if (!hold(adb, &settings[i], &values[i], notes, error)) {
            json_decref(held);
            return NULL;
        }
        double number = pt_system_parse(values[i].text, "");
        json_object_set_new(held, settings[i].key,
                            isnan(number) ? json_null() : json_integer(llround(number)));
    }
    return pt_json_made(held, error);
}

// What was held already is left alone, so this never turns airplane mode on.
static bool restore(pt_adb *adb, const char *key, const char *value, pt_error *error) {
    for (const setting *item = settings; item < settings + PT_COUNT(settings); item++) {
        if (strcmp(key, item->key) != 0 || !is_value(value) || strcmp(value, item->held) == 0)
            continue;
        pt_adb_answer now;
        if (change(adb, item, value, &now, error))
            return true;
        if (!adb->lost)
            pt_error_prefix(error, "cannot put %s back to %s", key, value);
        return false;
    }
    return true;
}

bool pt_phone_settings_restore(pt_adb *adb, bool *changed, pt_error *error) {
    char *journal = pt_adb_ask(adb, PT_WORDS("cat", JOURNAL), NULL, error);
    if (!journal)
        return false;
    *changed = journal[0] != '\0';
    bool restored = true;
    const char *key;
    const char *value;
    for (char *cursor = journal; pt_system_next_field(&cursor, '=', &key, &value);)
        restored = restore(adb, key, value, error) && restored;
    free(journal);
    return restored && pt_adb_do(adb, PT_WORDS("rm", "-f", JOURNAL), NULL, error);
}
