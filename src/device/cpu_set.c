#include "device/cpu_set.h"

#include <ctype.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"

size_t pt_cpu_set_count(const pt_cpu_set *set) {
    size_t count = 0;
    for (size_t i = 0; i < PT_COUNT(set->words); i++)
        count += (size_t)__builtin_popcountll(set->words[i]);
    return count;
}

bool pt_cpu_set_contains(const pt_cpu_set *set, const pt_cpu_set *subset) {
    pt_cpu_set shared = pt_cpu_set_intersection(set, subset);
    return pt_cpu_set_equal(&shared, subset);
}

bool pt_cpu_set_equal(const pt_cpu_set *a, const pt_cpu_set *b) {
    return memcmp(a->words, b->words, sizeof a->words) == 0;
}

pt_cpu_set pt_cpu_set_union(const pt_cpu_set *a, const pt_cpu_set *b) {
    pt_cpu_set result;
    for (size_t i = 0; i < PT_COUNT(result.words); i++)
        result.words[i] = a->words[i] | b->words[i];
    return result;
}

pt_cpu_set pt_cpu_set_intersection(const pt_cpu_set *a, const pt_cpu_set *b) {
    pt_cpu_set result;
    for (size_t i = 0; i < PT_COUNT(result.words); i++)
        result.words[i] = a->words[i] & b->words[i];
    return result;
}

pt_cpu_set pt_cpu_set_allowed(void) {
    cpu_set_t mask;
    bool known = sched_getaffinity(0, sizeof mask, &mask) == 0;
    long online = known ? 0 : sysconf(_SC_NPROCESSORS_ONLN);
    pt_cpu_set set = {0};
    for (size_t cpu = 0; cpu < PT_MAX_CPUS; cpu++)
        if (known ? CPU_ISSET(cpu, &mask) : (long)cpu < online)
            pt_cpu_set_add(&set, cpu);
    return set;
}

pt_cpu_list pt_cpu_set_format(const pt_cpu_set *set) {
    pt_cpu_list list = {""};
    size_t length = 0;
    for (size_t cpu = 0; cpu < PT_MAX_CPUS; cpu++) {
        if (!pt_cpu_set_has(set, cpu))
            continue;
        bool opens = cpu == 0 || !pt_cpu_set_has(set, cpu - 1);
        bool closes = cpu + 1 == PT_MAX_CPUS || !pt_cpu_set_has(set, cpu + 1);
        const char *separator = opens ? "," : "-";
        if (opens || closes)
            length += (size_t)snprintf(list.text + length, sizeof list.text - length, "%s%zu",
                                       length ? separator : "", cpu);
    }
    return list;
}

static bool take_cpu(const char **cursor, size_t *cpu) {
    if (!isdigit((unsigned char)**cursor))
        return false;
    char *end;
    *cpu = strtoul(*cursor, &end, 10);
    *cursor = end;
    return *cpu < PT_MAX_CPUS;
}

static bool take_letter(const char **cursor, char letter) {
    if (**cursor != letter)
        return false;
    ++*cursor;
    return true;
}

static bool take_range(const char **cursor, pt_cpu_set *set) {
    size_t first;
    if (!take_cpu(cursor, &first))
        return false;
    size_t last = first;
    if (take_letter(cursor, '-') && (!take_cpu(cursor, &last) || last < first))
        return false;
    for (size_t cpu = first; cpu <= last; cpu++)
        pt_cpu_set_add(set, cpu);
    return true;
}

static bool is_blank(const char *text) {
    return text[strspn(text, " \t\r\n")] == '\0';
}

bool pt_cpu_set_parse(const char *text, pt_cpu_set *set, pt_error *error) {
    *set = (pt_cpu_set){0};
    const char *cursor = text;
    bool valid = is_blank(text) || take_range(&cursor, set);
    while (valid && take_letter(&cursor, ','))
        valid = take_range(&cursor, set);
    return (valid && is_blank(cursor)) ||
           PT_FAIL(error, "'%.80s' is not a list of cores from 0 to %d, such as 0-3,6", text,
                   PT_MAX_CPUS - 1);
}
