#include "chat/syntax/scanner.h"

#include <ctype.h>

int pt_scan_peek(pt_scanner *scanner) {
    if (scanner->at < scanner->text.size)
        return (unsigned char)scanner->text.data[scanner->at];
    scanner->starved = true;
    return PT_SCAN_END;
}

void pt_scan_space(pt_scanner *scanner) {
    while (pt_is_space(pt_scan_peek(scanner)))
        scanner->at++;
}

static bool match(pt_scanner *scanner, const char *text, bool loosely) {
    size_t start = scanner->at;
    for (const char *next = text; next && *next; next++) {
        if (loosely && pt_is_space(*next))
            continue;
        if (loosely && (next == text || !isalnum(next[-1]) || !isalnum(*next)))
            pt_scan_space(scanner);
        if (pt_scan_peek(scanner) != *next) {
            scanner->at = start;
            return false;
        }
        scanner->at++;
    }
    return true;
}

bool pt_scan_exact(pt_scanner *scanner, const char *text) {
    return match(scanner, text, false);
}

bool pt_scan_take(pt_scanner *scanner, const char *text) {
    return match(scanner, text, true);
}

bool pt_scan_until(pt_scanner *scanner, const char *end, pt_span *before) {
    for (size_t start = scanner->at; pt_scan_peek(scanner) != PT_SCAN_END; scanner->at++) {
        *before = (pt_span){scanner->text.data + start, scanner->at - start};
        if (pt_scan_exact(scanner, end))
            return true;
    }
    return false;
}

pt_span pt_scan_word(pt_scanner *scanner) {
    pt_scan_space(scanner);
    size_t start = scanner->at;
    size_t end = start;
    for (int next; (next = pt_scan_peek(scanner)) >= ' ' && !strchr("\"'()<>[]{},=:", next);) {
        scanner->at++;
        if (next != ' ')
            end = scanner->at;
    }
    return (pt_span){scanner->text.data + start, end - start};
}

bool pt_is_word(pt_span text) {
    return text.size > 0 && pt_scan_word(&(pt_scanner){.text = text}).size == text.size;
}
