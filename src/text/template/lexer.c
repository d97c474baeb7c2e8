#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "base/file.h"
#include "text/template/strings.h"
#include "text/template/syntax.h"
#include "text/template/unicode.h"
#include "text/utf8.h"

typedef struct lexer {
    tpl_run *run;
    pt_span text; // A NUL follows it.
    size_t at;
    tpl_token *last;
} lexer;

static const char *here(const lexer *lex) {
    return lex->text.data + lex->at;
}

static bool starts(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_one_of(char byte, const char *bytes) {
    return byte && strchr(bytes, byte);
}

static bool is_word_byte(char byte) {
    return byte == '_' || ((uint8_t)byte < 0x80 && isalnum(byte));
}

static void move_to(lexer *lex, size_t offset) {
    for (; lex->at < offset; lex->at++)
        lex->run->line += *here(lex) == '\n';
}

static void add(lexer *lex, tpl_token_kind kind, pt_span source, tpl_value value) {
    tpl_token *token = tpl_allocate(lex->run, sizeof *token);
    *token = (tpl_token){kind, lex->run->line, source, value, token};
    lex->last->next = token;
    lex->last = token;
}

// Adds the next `size` bytes as a token.
static void take(lexer *lex, tpl_token_kind kind, size_t size, tpl_value value) {
    add(lex, kind, (pt_span){here(lex), size}, value);
    move_to(lex, lex->at + size);
}

// Adds the text up to the tag at `end`, less the white space that the tag strips.
static void take_text(lexer *lex, size_t end) {
    const char *tag = lex->text.data + end;
    bool starts_line = lex->at == 0 || here(lex)[-1] == '\n';
    tpl_value text = tpl_string(lex->run, (pt_span){here(lex), end - lex->at}, false);
    if (end < lex->text.size && tag[2] == '-') {
        text = tpl_strip(lex->run, text, TPL_NO_VALUE, TPL_RIGHT);
    } else if (end < lex->text.size && tag[2] != '+' && tag[1] != '{') {
        const char *newline = memrchr(here(lex), '\n', text.size);
        size_t line = newline ? (size_t)(newline + 1 - here(lex)) : 0;
        if ((newline || starts_line) && tpl_skip_spaces(tpl_span(text), line) == text.size)
            text.size = line;
    }
    if (text.size)
        take(lex, TPL_TOKEN_TEXT, text.size, text);
    move_to(lex, end);
}

// If `closer` is at `offset`, where the text goes on after it; otherwise 0.
static size_t after_closer(const lexer *lex, size_t offset, const char *closer) {
    const char *text = lex->text.data + offset;
    bool is_block = *closer != '}';
    if (*text == '-' && starts(text + 1, closer))
        return tpl_skip_spaces(lex->text, offset + 3);
    if (is_block && *text == '+' && starts(text + 1, closer))
        return offset + 3;
    return starts(text, closer) ? offset + 2 + (is_block && text[2] == '\n') : 0;
}

static size_t after_opener(const lexer *lex, size_t offset) {
    return offset + 2 + is_one_of(lex->text.data[offset + 2], "+-");
}

// If a tag with only `word` in it starts at `offset`, where its closer is; otherwise 0.
static size_t closer_of_tag(const lexer *lex, size_t offset, const char *word) {
    if (!starts(lex->text.data + offset, "{%"))
        return 0;
    offset = tpl_skip_spaces(lex->text, after_opener(lex, offset));
    if (!starts(lex->text.data + offset, word))
        return 0;
    offset = tpl_skip_spaces(lex->text, offset + strlen(word));
    return after_closer(lex, offset, "%}") ? offset : 0;
}

static void read_raw(lexer *lex, size_t closer) {
    move_to(lex, lex->text.data[closer] == '%' ? closer + 2 : after_closer(lex, closer, "%}"));
    for (size_t end = lex->at; end < lex->text.size; end++) {
        closer = closer_of_tag(lex, end, "endraw");
        if (closer) {
            take_text(lex, end);
            move_to(lex, after_closer(lex, closer, "%}"));
            return;
        }
    }
    tpl_fail(lex->run, "'raw' has no 'endraw'");
}

static void read_comment(lexer *lex) {
    for (size_t end = after_opener(lex, lex->at); end < lex->text.size; end++) {
        size_t after = after_closer(lex, end, "#}");
        if (after) {
            move_to(lex, after);
            return;
        }
    }
    tpl_fail(lex->run, "a comment has no end");
}

// Python's escapes. `text` is after the backslash; returns what follows the escape.
static const char *write_escape(tpl_run *run, const char *text) {
    static const char letters[] = "abfnrtv\\'\"";
    char digits[9] = "";
    if (*text == '\n')
        return text + 1;
    if (is_one_of(*text, letters)) {
        tpl_write_character(run, "\a\b\f\n\r\t\v\\'\""[strchr(letters, *text) - letters], false);
        return text + 1;
    }
    if (*text == 'N' || (uint8_t)*text >= 0x80)
        tpl_fail(run, "a string has an escape that is not supported");
    bool is_hex = is_one_of(*text, "xuU");
    size_t most = !is_hex ? 3 : *text == 'x' ? 2 : *text == 'u' ? 4 : 8;
    size_t count = 0;
    for (text += is_hex;
         count < most && is_one_of(*text, is_hex ? "0123456789abcdefABCDEF" : "01234567");)
        digits[count++] = *text++;
    unsigned long code = count ? strtoul(digits, NULL, is_hex ? 16 : 8) : '\\';
    if ((is_hex && count < most) || code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
        tpl_fail(run, "a string has an escape that is not a character");
    tpl_write_character(run, code, false);
    return text;
}

static void read_string(lexer *lex) {
    const char *end = lex->text.data + lex->text.size;
    const char *text = here(lex) + 1;
    size_t written = tpl_written(lex->run);
    while (*text != *here(lex)) {
        if (text == end)
            tpl_fail(lex->run, "a string has no end");
        if (*text == '\\')
            text = write_escape(lex->run, text + 1);
        else
            tpl_write_bytes(lex->run, (pt_span){text++, 1}, false);
    }
    take(lex, TPL_TOKEN_LITERAL, text + 1 - here(lex), tpl_take(lex->run, written));
}

// Digits may have single underscores between them.
static const char *skip_digits(const char *text, const char *digits) {
    while (is_one_of(*text, digits) || (*text == '_' && is_one_of(text[1], digits)))
        text++;
    return text;
}

static const char *skip_fraction(const char *text) {
    static const char decimal[] = "0123456789";
    if (*text == '.' && is_one_of(text[1], decimal))
        text = skip_digits(text + 1, decimal);
    if (!is_one_of(*text, "eE"))
        return text;
    const char *exponent = text + 1 + is_one_of(text[1], "+-");
    return is_one_of(*exponent, decimal) ? skip_digits(exponent, decimal) : text;
}

static void read_number(lexer *lex) {
    const char *start = here(lex);
    int base = *start != '0'               ? 10
               : is_one_of(start[1], "xX") ? 16
               : is_one_of(start[1], "oO") ? 8
               : is_one_of(start[1], "bB") ? 2
                                           : 10;
    const char *first = start + (base == 10 ? 0 : 2);
    const char *whole = skip_digits(first, base == 16 ? "0123456789abcdefABCDEF" : "0123456789");
    const char *end = base == 10 && start[-1] != '.' ? skip_fraction(whole) : whole; // a.0.1
    char *digits = tpl_allocate(lex->run, end - first + 1);
    for (size_t count = 0; first < end; first++)
        if (*first != '_')
            digits[count++] = *first;
    char *rest;
    errno = 0;
    tpl_value number =
        end > whole ? tpl_float(strtod(digits, &rest)) : tpl_integer(strtoll(digits, &rest, base));
    pt_span source = {start, end - start};
    if (*rest || rest == digits ||
        (end == whole && (errno || (base == 10 && *start == '0' && number.integer))))
        tpl_fail(lex->run, "the number %.*s is wrong or beyond 64 bits", PT_SPAN_ARGUMENTS(source));
    take(lex, TPL_TOKEN_LITERAL, source.size, number);
}

// Returns how it changes the number of open brackets.
static int read_token(lexer *lex) {
    const char *text = here(lex);
    size_t size = 0;
    if (is_one_of(*text, "'\"")) {
        read_string(lex);
    } else if (*text >= '0' && *text <= '9') {
        read_number(lex);
    } else if (is_word_byte(*text)) {
        while (is_word_byte(text[size]))
            size++;
        take(lex, TPL_TOKEN_WORD, size, tpl_string(lex->run, (pt_span){text, size}, false));
    } else if (starts(text, "//") || starts(text, "**") ||
               (is_one_of(*text, "=!<>") && text[1] == '=')) {
        take(lex, TPL_TOKEN_SYMBOL, 2, TPL_NO_VALUE);
    } else if (is_one_of(*text, "+-/*%~[](){}<>=.:|,")) {
        take(lex, TPL_TOKEN_SYMBOL, 1, TPL_NO_VALUE);
    } else {
        tpl_fail(lex->run, "unexpected '%.*s'", (int)pt_utf8_at(lex->text, lex->at).size, text);
    }
    return is_one_of(*text, "([{") - is_one_of(*text, ")]}");
}

static void read_tag(lexer *lex) {
    const char *closer = here(lex)[1] == '{' ? "}}" : "%}";
    add(lex, TPL_TOKEN_SYMBOL, (pt_span){here(lex), 2}, TPL_NO_VALUE);
    move_to(lex, after_opener(lex, lex->at));
    for (int brackets = 0;; brackets += read_token(lex)) {
        move_to(lex, tpl_skip_spaces(lex->text, lex->at));
        if (lex->at == lex->text.size)
            return; // The parser says what is missing.
        size_t after = brackets > 0 ? 0 : after_closer(lex, lex->at, closer);
        if (after) {
            add(lex, TPL_TOKEN_SYMBOL, pt_span_of(closer), TPL_NO_VALUE);
            move_to(lex, after);
            return;
        }
    }
}

// A copy with LF for each line end, and without the last one.
static pt_span tidy(tpl_run *run, pt_span source) {
    if (source.size > TPL_MAX_SOURCE_BYTES)
        tpl_fail(run, "the template has %zu bytes; the limit is %d", source.size,
                 TPL_MAX_SOURCE_BYTES);
    char *copy = tpl_allocate(run, source.size + 1);
    if (source.size)
        memcpy(copy, source.data, source.size);
    size_t size = pt_tidy_text(copy, source.size);
    size -= size > 0 && copy[size - 1] == '\n';
    copy[size] = '\0';
    pt_span text = {copy, size};
    run->line = 1;
    for (size_t at = 0; at < size; at += pt_utf8_at(text, at).size) {
        if (pt_utf8_at(text, at).kind != PT_UTF8_WHOLE)
            tpl_fail(run, "the template is not UTF-8");
        run->line += copy[at] == '\n';
    }
    run->line = 1;
    return text;
}

const tpl_token *tpl_tokenize(tpl_run *run, pt_span source) {
    tpl_token head = {0};
    lexer lex = {.run = run, .text = tidy(run, source), .last = &head};
    for (;;) {
        size_t tag = lex.at;
        while (tag < lex.text.size &&
               !(lex.text.data[tag] == '{' && is_one_of(lex.text.data[tag + 1], "{%#")))
            tag++;
        take_text(&lex, tag);
        if (tag == lex.text.size)
            break;
        size_t raw = closer_of_tag(&lex, tag, "raw");
        if (raw)
            read_raw(&lex, raw);
        else if (here(&lex)[1] == '#')
            read_comment(&lex);
        else
            read_tag(&lex);
    }
    take(&lex, TPL_TOKEN_END, 0, TPL_NO_VALUE);
    return head.next;
}
