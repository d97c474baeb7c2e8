#include "device/system_files.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { LARGEST_FILE = 16 << 20 }; // /proc/cpuinfo takes 2 kB a core on x86.

static const char *root_of(const pt_system *system) {
    return system->root ? system->root : "";
}

void pt_system_fault(pt_system *system, const char *name, const char *format, ...) {
    if (system->fault.message[0])
        return;
    char complaint[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(complaint, sizeof complaint, format, arguments);
    va_end(arguments);
    pt_error_set(&system->fault, "%s%s %s", root_of(system), name, complaint);
}

pt_path pt_system_format(const char *format, ...) {
    pt_path name;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name.text, sizeof name.text, format, arguments);
    va_end(arguments);
    return name;
}

static char *trim(char *text) {
    text += strspn(text, " \t\n");
    for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    return text;
}

static void undo_editing(char *text) {
    static const char no_break_space[] = "\u00A0";
    pt_tidy_text(text, strlen(text));
    char *out = text;
    for (const char *in = text; *in; out++) {
        bool is_space = strncmp(in, no_break_space, strlen(no_break_space)) == 0;
        *out = (char)(is_space ? ' ' : *in);
        in += is_space ? strlen(no_break_space) : 1;
    }
    *out = '\0';
    const char *start = trim(text);
    memmove(text, start, strlen(start) + 1);
}

char *pt_system_text(pt_system *system, const char *folder, const char *name) {
    pt_path file = pt_system_format("%s/%s", folder, name);
    pt_path path = pt_system_format("%s%s", root_of(system), file.text);
    struct stat status;
    if (stat(path.text, &status) != 0)
        return NULL;
    if (!S_ISREG(status.st_mode) || status.st_size > LARGEST_FILE) {
        pt_system_fault(system, file.text, "is not a file of at most %d bytes", LARGEST_FILE);
        return NULL;
    }
    pt_error ignored;
    size_t size;
    char *text = pt_read_file(path.text, LARGEST_FILE, &size, &ignored);
    if (!text)
        return NULL;
    // The device tree ends its strings with a NUL.
    if (strlen(text) + 1 < size) {
        pt_system_fault(system, file.text, "is not UTF-8 text: byte %zu is NUL", strlen(text));
        free(text);
        return NULL;
    }
    undo_editing(text);
    return text;
}

bool pt_system_text_is(pt_system *system, const char *folder, const char *name, const char *word) {
    char *text = pt_system_text(system, folder, name);
    bool same = text && strcasecmp(text, word) == 0;
    free(text);
    return same;
}

double pt_system_parse(const char *text, const char *unit) {
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    bool valid = end != text && errno == 0 && strcasecmp(end + strspn(end, " \t"), unit) == 0;
    return valid ? (double)number : NAN;
}

double pt_system_number(pt_system *system, const char *folder, const char *name) {
    char *text = pt_system_text(system, folder, name);
    if (!text)
        return NAN;
    double number = strcmp(text, "max") == 0 ? INFINITY : pt_system_parse(text, "");
    if (isnan(number))
        pt_system_fault(system, pt_system_format("%s/%s", folder, name).text,
                        "holds '%.40s', not a number", text);
    free(text);
    return number;
}

pt_cpu_set pt_system_cpus(pt_system *system, const char *folder, const char *name) {
    char *text = pt_system_text(system, folder, name);
    // cpufreq separates its cores with spaces.
    for (char *letter = text; letter && *letter; letter++)
        if (*letter == ' ')
            *letter = ',';
    pt_cpu_set set = {0};
    pt_error error;
    if (text && !pt_cpu_set_parse(text, &set, &error)) {
        pt_system_fault(system, pt_system_format("%s/%s", folder, name).text, "is wrong: %s",
                        error.message);
        set = (pt_cpu_set){0};
    }
    free(text);
    return set;
}

void pt_system_visit(pt_system *system, const char *folder, pt_system_visitor *visit,
                     void *context) {
    struct dirent **entries = NULL;
    int count =
        scandir(pt_system_format("%s%s", root_of(system), folder).text, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            visit(system, pt_system_format("%s/%s", folder, entries[i]->d_name).text, context);
        free(entries[i]);
    }
    free(entries);
}

bool pt_system_next_field(char **cursor, char separator, const char **key, const char **value) {
    while (*cursor) {
        char *line = strsep(cursor, "\n");
        char *middle = strchr(line, separator);
        if (middle) {
            *middle = '\0';
            *key = trim(line);
            *value = trim(middle + 1);
            return true;
        }
    }
    return false;
}

double pt_system_field(pt_system *system, const char *folder, const char *name, const char *key,
                       const char *unit) {
    char *text = pt_system_text(system, folder, name);
    char separator = text && strchr(text, ':') ? ':' : ' ';
    double number = NAN;
    const char *found;
    const char *value;
    for (char *cursor = text; pt_system_next_field(&cursor, separator, &found, &value);) {
        if (strcasecmp(found, key) != 0)
            continue;
        number = pt_system_parse(value, unit);
        if (isnan(number))
            pt_system_fault(system, pt_system_format("%s/%s", folder, name).text,
                            "gives %s as '%.40s', not a number%s%s", key, value,
                            unit[0] ? " of " : "", unit);
    }
    free(text);
    return number;
}

void pt_system_copy_label(char *label, size_t size, const char *text) {
    size_t length = strnlen(text, size - 1);
    for (size_t i = 0; i < length; i++)
        label[i] = (char)(text[i] >= ' ' && text[i] <= '~' ? text[i] : '?');
    label[length] = '\0';
}
