#include "text/text_file.h"

#include <stdlib.h>

#include "base/file.h"
#include "text/tokens.h"
#include "text/utf8.h"

static bool check_utf8(const char *path, pt_span text, pt_error *error) {
    size_t line = 1;
    for (size_t at = 0; at < text.size;) {
        pt_utf8_unit unit = pt_utf8_at(text, at);
        if (unit.kind != PT_UTF8_WHOLE || text.data[at] == '\0')
            return PT_FAIL(error, "%s is not UTF-8 text: line %zu has the byte 0x%02X", path, line,
                           (uint8_t)text.data[at]);
        line += text.data[at] == '\n';
        at += unit.size;
    }
    return true;
}

char *pt_read_text_file(const char *path, size_t *size, pt_error *error) {
    char *text = pt_read_file(path, PT_MAX_TEXT_BYTES, size, error);
    if (!text || !check_utf8(path, (pt_span){text, *size}, error)) {
        free(text);
        return NULL;
    }
    *size = pt_tidy_text(text, *size);
    if (*size > 0 && text[*size - 1] == '\n')
        text[--*size] = '\0';
    return text;
}
