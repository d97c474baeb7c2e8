#include "text/finder.h"

#include <stdlib.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { MARGIN_BYTES = 30 };

struct pt_finder {
    pcre2_code *pattern;
    pcre2_match_data *match;
};

static bool compile(pt_finder *finder, pt_span sought, pt_error *error) {
    if (sought.size == 0 || sought.size > PT_MAX_SOUGHT_BYTES)
        return PT_REFUSE(error, PT_CAUSE_REQUEST,
                         "the text to find has %zu bytes, and must have from 1 to %d", sought.size,
                         PT_MAX_SOUGHT_BYTES);
    int status;
    finder->pattern =
        pcre2_compile((PCRE2_SPTR)sought.data, sought.size,
                      PCRE2_LITERAL | PCRE2_CASELESS | PCRE2_UTF, &status, &(PCRE2_SIZE){0}, NULL);
    if (!finder->pattern && status < 0)
        return PT_REFUSE(error, PT_CAUSE_REQUEST, "the text to find is not UTF-8");
    finder->match = pcre2_match_data_create(1, NULL);
    return (finder->pattern && finder->match) || PT_FAIL(error, "out of memory for a search");
}

pt_finder *pt_finder_create(pt_span sought, pt_error *error) {
    pt_finder *finder = pt_allocate(1, sizeof *finder, error);
    if (finder && compile(finder, sought, error))
        return finder;
    pt_finder_free(finder);
    return NULL;
}

void pt_finder_free(pt_finder *finder) {
    if (!finder)
        return;
    pcre2_match_data_free(finder->match);
    pcre2_code_free(finder->pattern);
    free(finder);
}

static bool is_inside_character(char byte) {
    return (byte & 0xc0) == 0x80;
}

bool pt_finder_find(pt_finder *finder, pt_span text, pt_span *excerpt) {
    if (pcre2_match(finder->pattern, (PCRE2_SPTR)text.data, text.size, 0, 0, finder->match, NULL) <
        0)
        return false;
    const PCRE2_SIZE *found = pcre2_get_ovector_pointer(finder->match);
    size_t start = found[0];
    size_t end = found[1];
    while (start > 0 && text.data[start - 1] != '\n' &&
           (found[0] - start < MARGIN_BYTES || is_inside_character(text.data[start])))
        start--;
    while (end < text.size && text.data[end] != '\n' &&
           (end - found[1] < MARGIN_BYTES || is_inside_character(text.data[end])))
        end++;
    *excerpt = (pt_span){text.data + start, end - start};
    return true;
}
