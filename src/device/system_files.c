#include "device/system_files.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

#define CPU_FOLDER "/sys/devices/system/cpu"

enum { LARGEST_FILE = 16 << 20 }; // /proc/cpuinfo takes 2 kB a core on x86.

char *pt_system_text(const char *root, const char *format, ...) {
    char name[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    pt_path path;
    pt_error ignored;
    size_t size;
    if (!pt_path_format(&path, &ignored, "%s%s", root, name))
        return NULL;
    return pt_read_file(path.text, LARGEST_FILE, &size, &ignored);
}

uint64_t pt_system_cpu_number(const char *root, size_t cpu, const char *name) {
    char *text = pt_system_text(root, CPU_FOLDER "/cpu%zu/%s", cpu, name);
    uint64_t number = text ? strtoull(text, NULL, 0) : 0;
    free(text);
    return number;
}

static pt_cpu_set take_cpus(char *text) {
    // cpufreq separates its cores with spaces.
    for (char *letter = text; letter && *letter; letter++)
        if (*letter == ' ' && isdigit((unsigned char)letter[1]))
            *letter = ',';
    pt_cpu_set set;
    pt_error ignored;
    bool valid = text && pt_cpu_set_parse(text, &set, &ignored);
    free(text);
    return valid ? set : (pt_cpu_set){0};
}

pt_cpu_set pt_system_cpu_peers(const char *root, size_t cpu, const char *name) {
    return take_cpus(pt_system_text(root, CPU_FOLDER "/cpu%zu/%s", cpu, name));
}

pt_cpu_set pt_system_cpus(const char *root, const char *name) {
    return take_cpus(pt_system_text(root, CPU_FOLDER "/%s", name));
}

static char *trim(char *text) {
    // A copy that was saved by an editor may start with a byte order mark.
    text += strspn(text, " \t\xef\xbb\xbf");
    for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    return text;
}

bool pt_system_next_field(char **cursor, const char **key, const char **value) {
    while (*cursor) {
        char *line = strsep(cursor, "\n");
        char *colon = strchr(line, ':');
        if (colon) {
            *colon = '\0';
            *key = trim(line);
            *value = trim(colon + 1);
            return true;
        }
    }
    return false;
}
