// The values that models write in calls, as JSON text.
#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/numbers.h"
#include "chat/syntax/scanner.h"

enum { MAX_DEPTH = 128 };

static void add_string_byte(pt_buffer *json, char byte) {
    static const char escaped[] = "\"\\\n\r\t";
    const char *found = byte ? strchr(escaped, byte) : NULL;
    if (found)
        pt_buffer_add(json, (pt_span){(char[]){'\\', "\"\\nrt"[found - escaped]}, 2});
    else if ((unsigned char)byte < ' ')
        pt_buffer_print(json, "\\u%04x", byte);
    else
        pt_buffer_add(json, (pt_span){&byte, 1});
}

void pt_add_json_string(pt_buffer *json, pt_span text) {
    pt_buffer_add_text(json, "\"");
    for (size_t i = 0; i < text.size; i++)
        add_string_byte(json, text.data[i]);
    pt_buffer_add_text(json, "\"");
}

static bool read_code_point(pt_scanner *scanner, size_t digit_count, pt_buffer *json) {
    char digits[9] = "";
    for (size_t i = 0; i < digit_count; i++) {
        if (!isxdigit(pt_scan_peek(scanner)))
            return false;
        digits[i] = scanner->text.data[scanner->at++];
    }
    unsigned long code = strtoul(digits, NULL, 16);
    if (code < 0x10000)
        pt_buffer_print(json, "\\u%04lx", code);
    else
        pt_buffer_print(json, "\\u%04lx\\u%04lx", 0xd7c0 + (code >> 10), 0xdc00 + (code & 0x3ff));
    return code <= 0x10ffff;
}

// After a backslash. As in Python, one that escapes nothing stands for itself.
static bool read_escape(pt_scanner *scanner, pt_buffer *json) {
    int next = pt_scan_peek(scanner);
    if (next <= 0 || !strchr("\"\\/bfnrt'xuU", next)) {
        add_string_byte(json, '\\');
        return true;
    }
    scanner->at++;
    if (strchr("xuU", next))
        return read_code_point(scanner, next == 'x' ? 2 : next == 'u' ? 4 : 8, json);
    pt_buffer_print(json, next == '\'' ? "%c" : "\\%c", next);
    return true;
}

static bool read_quoted(pt_scanner *scanner, const char *quote, pt_buffer *json) {
    pt_buffer_add_text(json, "\"");
    while (!pt_scan_exact(scanner, quote)) {
        int next = pt_scan_peek(scanner);
        if (next == PT_SCAN_END)
            return false;
        scanner->at++;
        if (next != '\\')
            add_string_byte(json, (char)next);
        else if (!read_escape(scanner, json))
            return false;
    }
    pt_buffer_add_text(json, "\"");
    return true;
}

// Python's `.5`, `5.` and `+5` are not JSON.
static bool read_number(pt_span word, pt_buffer *json) {
    json_t *number = json_loadb(word.data, word.size, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, 0);
    bool is_json = json_is_number(number);
    json_decref(number);
    if (is_json) {
        pt_buffer_add(json, word);
        return true;
    }
    char digits[32] = "";
    memcpy(digits, word.data, pt_min(word.size, sizeof digits - 1));
    char *end;
    double value = strtod(digits, &end);
    pt_buffer_print(json, "%.15g", value);
    return word.size > 0 && end == digits + word.size && isfinite(value);
}

static bool read_constant(pt_scanner *scanner, pt_buffer *json) {
    static const char *const names[][2] = {{"true", "True"}, {"false", "False"}, {"null", "None"}};
    pt_span word = pt_scan_word(scanner);
    for (size_t i = 0; i < PT_COUNT(names); i++)
        if (pt_span_is(word, names[i][0]) || pt_span_is(word, names[i][1])) {
            pt_buffer_add_text(json, names[i][0]);
            return true;
        }
    return read_number(word, json);
}

static bool read_value(pt_scanner *scanner, const char *quote, size_t depth, pt_buffer *json);

static bool read_key(pt_scanner *scanner, const char *quote, size_t depth, pt_buffer *json) {
    pt_span word = pt_scan_word(scanner);
    if (word.size)
        pt_add_json_string(json, word);
    else if (!read_value(scanner, quote, depth, json))
        return false;
    pt_buffer_add_text(json, ": ");
    return pt_scan_take(scanner, ":");
}

static bool read_items(pt_scanner *scanner, const char *close, const char *quote, size_t depth,
                       pt_buffer *json) {
    bool has_keys = *close == '}';
    pt_buffer_add_text(json, has_keys ? "{" : "[");
    for (bool first = true; !pt_scan_take(scanner, close); first = false) {
        if (!first && !pt_scan_take(scanner, ","))
            return false;
        if (pt_scan_take(scanner, close))
            break;
        pt_buffer_add_text(json, first ? "" : ", ");
        if ((has_keys && !read_key(scanner, quote, depth, json)) ||
            !read_value(scanner, quote, depth, json))
            return false;
    }
    pt_buffer_add_text(json, has_keys ? "}" : "]");
    return true;
}

static bool read_value(pt_scanner *scanner, const char *quote, size_t depth, pt_buffer *json) {
    static const char *const quotes[] = {"\"\"\"", "'''", "\"", "'"};
    static const char *const brackets[][2] = {{"{", "}"}, {"[", "]"}, {"(", ")"}};
    pt_scan_space(scanner);
    if (quote && pt_scan_exact(scanner, quote)) {
        pt_span text;
        if (!pt_scan_until(scanner, quote, &text))
            return false;
        pt_add_json_string(json, text);
        return true;
    }
    for (size_t i = 0; i < PT_COUNT(quotes); i++)
        if (pt_scan_exact(scanner, quotes[i]))
            return read_quoted(scanner, quotes[i], json);
    for (size_t i = 0; i < PT_COUNT(brackets); i++)
        if (pt_scan_exact(scanner, brackets[i][0]))
            return depth < MAX_DEPTH && read_items(scanner, brackets[i][1], quote, depth + 1, json);
    return read_constant(scanner, json);
}

bool pt_scan_literal(pt_scanner *scanner, const char *quote, pt_buffer *json) {
    return read_value(scanner, quote, 0, json);
}
