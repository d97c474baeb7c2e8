#include "text/utf8.h"

#include <stdint.h>

// The ranges are those of the Unicode Standard's table of well-formed byte sequences.
pt_utf8_unit pt_utf8_at(pt_span text, size_t offset) {
    const uint8_t *bytes = (const uint8_t *)text.data + offset;
    uint8_t lead = bytes[0];
    if (lead < 0xc2 || lead > 0xf4)
        return (pt_utf8_unit){lead < 0x80 ? PT_UTF8_WHOLE : PT_UTF8_INVALID, 1};

    size_t size = 2 + (size_t)(lead >= 0xe0) + (size_t)(lead >= 0xf0);
    uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    for (size_t i = 1; i < size; i++) {
        if (offset + i == text.size)
            return (pt_utf8_unit){PT_UTF8_CUT, i};
        if (bytes[i] < low || bytes[i] > high)
            return (pt_utf8_unit){PT_UTF8_INVALID, i};
        low = 0x80;
        high = 0xbf;
    }
    return (pt_utf8_unit){PT_UTF8_WHOLE, size};
}

static void release(pt_utf8_stream *stream, pt_utf8_unit unit) {
    pt_span character = {stream->held, unit.size};
    stream->on_character(stream->context,
                         unit.kind == PT_UTF8_WHOLE ? character : pt_span_of("\uFFFD"));
    stream->held_size -= unit.size;
    memmove(stream->held, stream->held + unit.size, stream->held_size);
}

void pt_utf8_stream_write(pt_utf8_stream *stream, pt_span piece) {
    for (size_t i = 0; i < piece.size; i++) {
        stream->held[stream->held_size++] = piece.data[i];
        while (stream->held_size > 0) {
            pt_utf8_unit unit = pt_utf8_at((pt_span){stream->held, stream->held_size}, 0);
            if (unit.kind == PT_UTF8_CUT)
                break;
            release(stream, unit);
        }
    }
}

void pt_utf8_stream_finish(pt_utf8_stream *stream) {
    if (stream->held_size > 0)
        release(stream, (pt_utf8_unit){PT_UTF8_CUT, stream->held_size});
}
