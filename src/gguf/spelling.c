#include "gguf/spelling.h"

#include <stdint.h>

enum { MARK_SIZE = sizeof PT_SPACE_MARK - 1 };

// Printable Latin-1 stands for itself. The other bytes, 0x00-0x20, 0x7f-0xa0 and 0xad, take the
// letters from U+0100 on.
enum { FOR_0X00 = 0x100, FOR_0X7F = 0x121, FOR_0XAD = 0x143, NO_BYTE = 0x100 };

static unsigned letter_of(uint8_t byte) {
    if (byte <= 0x20)
        return FOR_0X00 + byte;
    if (byte >= 0x7f && byte <= 0xa0)
        return FOR_0X7F + (byte - 0x7f);
    return byte == 0xad ? FOR_0XAD : byte;
}

static unsigned byte_of(unsigned letter) {
    if (letter < FOR_0X7F)
        return letter & 0xff;
    if (letter < FOR_0XAD)
        return 0x7f + (letter - FOR_0X7F);
    return letter == FOR_0XAD ? 0xad : NO_BYTE;
}

size_t pt_spell(pt_spelling spelling, pt_span bytes, char *spelled) {
    char *end = spelled;
    for (size_t i = 0; i < bytes.size; i++) {
        unsigned letter = letter_of((uint8_t)bytes.data[i]);
        if (spelling == PT_SPELLING_BYTE_LEVEL && letter >= 0x80) {
            *end++ = (char)(0xc0 | letter >> 6);
            *end++ = (char)(0x80 | (letter & 0x3f));
        } else if (bytes.data[i] == ' ') {
            memcpy(end, PT_SPACE_MARK, MARK_SIZE);
            end += MARK_SIZE;
        } else {
            *end++ = bytes.data[i];
        }
    }
    return (size_t)(end - spelled);
}

// The byte that the start of `rest` spells, and in how many bytes.
static size_t unspell_one(pt_spelling spelling, const uint8_t *rest, size_t size, char *byte) {
    if (spelling == PT_SPELLING_SENTENCEPIECE) {
        if (size >= MARK_SIZE && memcmp(rest, PT_SPACE_MARK, MARK_SIZE) == 0) {
            *byte = ' ';
            return MARK_SIZE;
        }
    } else if ((rest[0] & 0xe0) == 0xc0 && size >= 2) {
        unsigned value = byte_of((rest[0] & 0x1fU) << 6 | (rest[1] & 0x3fU));
        if (value != NO_BYTE) {
            *byte = (char)value;
            return 2;
        }
    }
    *byte = (char)rest[0];
    return 1;
}

size_t pt_unspell(pt_spelling spelling, pt_span spelled, char *bytes) {
    const uint8_t *data = (const uint8_t *)spelled.data;
    size_t count = 0;
    for (size_t at = 0; at < spelled.size; count++)
        at += unspell_one(spelling, data + at, spelled.size - at, &bytes[count]);
    return count;
}
