#include "text/template/unicode.h"

#include <locale.h>
#include <wctype.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "text/utf8.h"

enum { SHARP_S = 0xdf, DOTTED_I = 0x130, SIGMA = 0x3a3, FINAL_SIGMA = 0x3c2 };

typedef struct tpl_unicode {
    pcre2_code *classes[TPL_CLASS_COUNT];
    pcre2_match_data *match;
    locale_t locale;
} tpl_unicode;

static bool continues(char byte) {
    return (byte & 0xc0) == 0x80;
}

uint32_t tpl_next_character(pt_span text, size_t *offset) {
    uint32_t code = (uint8_t)text.data[(*offset)++];
    if (code >= 0xc0 && code != 0xff) // Which UTF-8 never has, and a caller may use as a mark.
        code &= code >= 0xf0 ? 0x07 : code >= 0xe0 ? 0x0f : 0x1f;
    while (*offset < text.size && continues(text.data[*offset]))
        code = code << 6 | (text.data[(*offset)++] & 0x3f);
    return code;
}

size_t tpl_previous_character(pt_span text, size_t offset) {
    do
        offset--;
    while (offset > 0 && continues(text.data[offset]));
    return offset;
}

size_t tpl_count_characters(tpl_run *run, pt_span text) {
    tpl_spend(run, text.size / (TPL_COPIED_PER_STEP / 2));
    uint32_t count = text.size > 0;
    for (size_t i = 1; i < text.size; i++)
        count += !continues(text.data[i]);
    return count;
}

static pt_span encode(uint32_t code, char bytes[PT_UTF8_MAX_BYTES]) {
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    size_t last = (size_t)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (size_t i = last; i > 0; i--, code >>= 6)
        bytes[i] = (char)(0x80 | (code & 0x3f));
    bytes[0] = (char)(leads[last] | code);
    return (pt_span){bytes, last + 1};
}

void tpl_write_character(tpl_run *run, uint32_t code, bool plain) {
    char bytes[PT_UTF8_MAX_BYTES];
    tpl_write_bytes(run, encode(code, bytes), plain);
}

bool tpl_is_space(uint32_t code) {
    return (code >= '\t' && code <= '\r') || (code >= 0x1c && code <= ' ') || code == 0x85 ||
           code == 0xa0 || code == 0x1680 || (code >= 0x2000 && code <= 0x200a) || code == 0x2028 ||
           code == 0x2029 || code == 0x202f || code == 0x205f || code == 0x3000;
}

size_t tpl_skip_spaces(pt_span text, size_t offset) {
    for (size_t next = offset; next < text.size && tpl_is_space(tpl_next_character(text, &next));)
        offset = next;
    return offset;
}

static tpl_unicode *tables(tpl_run *run) {
    if (!run->unicode)
        run->unicode = tpl_allocate(run, sizeof *run->unicode);
    return run->unicode;
}

void tpl_unicode_free(tpl_run *run) {
    tpl_unicode *unicode = run->unicode;
    if (!unicode)
        return;
    for (size_t i = 0; i < TPL_CLASS_COUNT; i++)
        pcre2_code_free(unicode->classes[i]);
    pcre2_match_data_free(unicode->match);
    if (unicode->locale)
        freelocale(unicode->locale);
}

bool tpl_is_in_class(tpl_run *run, uint32_t code, tpl_class class) {
    static const char *const patterns[] = {
        [TPL_PRINTABLE] = "[^\\p{C}\\p{Z}]",
        [TPL_LETTER] = "\\p{L}",
        [TPL_LETTER_OR_NUMBER] = "[\\p{L}\\p{N}]",
        [TPL_DECIMAL] = "\\p{Nd}",
        [TPL_OTHER_NUMBER] = "\\p{No}",
        [TPL_LOWERCASE] = "\\p{Lowercase}",
        [TPL_UPPERCASE] = "\\p{Uppercase}",
        [TPL_CASED] = "\\p{Cased}",
        [TPL_CASE_IGNORABLE] = "\\p{Case_Ignorable}",
    };
    tpl_spend(run, 8);
    tpl_unicode *unicode = tables(run);
    int status;
    PCRE2_SIZE offset;
    if (!unicode->classes[class])
        unicode->classes[class] = pcre2_compile((PCRE2_SPTR)patterns[class], PCRE2_ZERO_TERMINATED,
                                                PCRE2_UTF, &status, &offset, NULL);
    if (!unicode->match)
        unicode->match = pcre2_match_data_create(1, NULL);
    char bytes[PT_UTF8_MAX_BYTES];
    size_t size = encode(code, bytes).size;
    status = pcre2_match(unicode->classes[class], (PCRE2_SPTR)bytes, size, 0, PCRE2_NO_JIT,
                         unicode->match, NULL);
    if (status < PCRE2_ERROR_NOMATCH)
        tpl_fail(run, "PCRE2 cannot match %s: error %d", patterns[class], status);
    return status > 0;
}

static locale_t locale(tpl_run *run) {
    tpl_unicode *unicode = tables(run);
    if (!unicode->locale)
        unicode->locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    if (!unicode->locale)
        tpl_fail(run, "cannot change the case of letters without the C.UTF-8 locale");
    return unicode->locale;
}

// Letters whose capital is several letters, or has a form of its own at the start of a word.
static bool has_special_capital(uint32_t code, bool starts_word) {
    static const uint16_t ranges[][2] = {
        {0x149, 0x149},   {0x1f0, 0x1f0},   {0x390, 0x390},   {0x3b0, 0x3b0},   {0x587, 0x587},
        {0x1e96, 0x1e9a}, {0x1f50, 0x1f56}, {0x1f80, 0x1ffc}, {0xfb00, 0xfb17},
    };
    for (size_t i = 0; i < PT_COUNT(ranges); i++)
        if (code >= ranges[i][0] && code <= ranges[i][1])
            return true;
    return starts_word && ((code >= 0x1c4 && code <= 0x1cc) || (code >= 0x1f1 && code <= 0x1f3) ||
                           (code >= 0x10d0 && code <= 0x10ff));
}

static void write_upper(tpl_run *run, uint32_t code, bool starts_word, bool plain) {
    if (code < 0x80)
        tpl_write_character(run, code >= 'a' && code <= 'z' ? code - 'a' + 'A' : code, plain);
    else if (code == SHARP_S)
        tpl_write_bytes(run, pt_span_of(starts_word ? "Ss" : "SS"), plain);
    else if (has_special_capital(code, starts_word))
        tpl_fail(run, "the capital of U+%04X is not supported", code);
    else
        tpl_write_character(run, towupper_l(code, locale(run)), plain);
}

static bool is_cased_next_to(tpl_run *run, pt_span text, size_t offset, bool after) {
    while (after ? offset < text.size : offset > 0) {
        size_t start = after ? offset : tpl_previous_character(text, offset);
        size_t end = start;
        uint32_t code = tpl_next_character(text, &end);
        if (!tpl_is_in_class(run, code, TPL_CASE_IGNORABLE))
            return tpl_is_in_class(run, code, TPL_CASED);
        offset = after ? end : start;
    }
    return false;
}

static void write_lower(tpl_run *run, pt_span text, size_t start, bool plain) {
    size_t end = start;
    uint32_t code = tpl_next_character(text, &end);
    if (code < 0x80)
        tpl_write_character(run, code >= 'A' && code <= 'Z' ? code - 'A' + 'a' : code, plain);
    else if (code == DOTTED_I)
        tpl_write_bytes(run, pt_span_of("i\u0307"), plain);
    else if (code == SIGMA && is_cased_next_to(run, text, start, false) &&
             !is_cased_next_to(run, text, end, true))
        tpl_write_character(run, FINAL_SIGMA, plain);
    else
        tpl_write_character(run, towlower_l(code, locale(run)), plain);
}

tpl_value tpl_change_case(tpl_run *run, tpl_value string, tpl_casing casing) {
    pt_span text = tpl_span(string);
    size_t written = tpl_written(run);
    size_t context = 0; // The filter lowers the rest of each word by itself.
    bool upper = casing != TPL_LOWER;
    for (size_t start = 0, end = 0; start < text.size; start = end) {
        bool plain = tpl_marks(string)[start];
        uint32_t code = tpl_next_character(text, &end);
        if (upper)
            write_upper(run, code, casing == TPL_CAPITALIZE || casing == TPL_TITLE, plain);
        else
            write_lower(run, (pt_span){text.data + context, text.size - context}, start - context,
                        plain);
        if (casing == TPL_TITLE_WORDS) {
            context = upper ? end : context;
            upper = tpl_is_space(code) || (code > 0 && code < 0x80 && strchr("-({[<", (int)code));
        } else if (casing != TPL_UPPER) {
            upper = casing == TPL_TITLE && !tpl_is_in_class(run, code, TPL_CASED);
        }
    }
    tpl_value changed = tpl_take(run, written);
    changed.safe = string.safe && casing != TPL_TITLE_WORDS;
    return changed;
}
