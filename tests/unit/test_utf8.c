#include "base/numbers.h"
#include "base/random.h"
#include "support/check.h"
#include "text/utf8.h"

typedef struct collected {
    char text[256];
    size_t size;
} collected;

static void collect(void *context, pt_span character) {
    collected *output = context;
    pt_utf8_unit unit = pt_utf8_at(character, 0);
    assert_int_equal(unit.kind, PT_UTF8_WHOLE);
    assert_int_equal(unit.size, character.size);
    memcpy(output->text + output->size, character.data, character.size);
    output->size += character.size;
}

static collected stream_in_pieces(pt_span text, size_t piece_size) {
    collected output = {0};
    pt_utf8_stream stream = {.on_character = collect, .context = &output};
    for (size_t at = 0; at < text.size; at += piece_size)
        pt_utf8_stream_write(&stream,
                             (pt_span){text.data + at, pt_min(piece_size, text.size - at)});
    pt_utf8_stream_finish(&stream);
    return output;
}

static void test_only_well_formed_characters_pass(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"aé中🙂\xf4\x8f\xbf\xbf", "aé中🙂\xf4\x8f\xbf\xbf"},
        {"cut \xf0\x9f\x99", "cut \uFFFD"},
        {"\xe4\xb8🙂", "\uFFFD🙂"},
        {"\x80z\xff", "\uFFFDz\uFFFD"},
        {"\xc0\xaf", "\uFFFD\uFFFD"},                     // Overlong.
        {"\xe0\x9f\xbf", "\uFFFD\uFFFD\uFFFD"},           // Overlong.
        {"\xf0\x8f\xbf\xbf", "\uFFFD\uFFFD\uFFFD\uFFFD"}, // Overlong.
        {"\xed\xa0\x80", "\uFFFD\uFFFD\uFFFD"},           // A surrogate.
        {"\xf4\x90\x80\x80", "\uFFFD\uFFFD\uFFFD\uFFFD"}, // Past U+10FFFF.
    };
    for (size_t i = 0; i < PT_COUNT(cases); i++)
        for (size_t piece_size = 1; piece_size < 6; piece_size++)
            assert_string_equal(stream_in_pieces(pt_span_of(cases[i][0]), piece_size).text,
                                cases[i][1]);
}

static void test_random_bytes_stream_as_they_read_whole(void **state) {
    (void)state;
    pt_random random = {1};
    for (int round = 0; round < 2000; round++) {
        char bytes[32];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (char)(0x70 + (pt_random_next(&random) % 0x90));
        pt_span text = {bytes, sizeof bytes};
        collected expected = {0};
        for (size_t at = 0; at < text.size; at += pt_utf8_at(text, at).size) {
            pt_utf8_unit unit = pt_utf8_at(text, at);
            collect(&expected, unit.kind == PT_UTF8_WHOLE ? (pt_span){bytes + at, unit.size}
                                                          : pt_span_of("\uFFFD"));
        }
        assert_string_equal(stream_in_pieces(text, 1 + (round % 5)).text, expected.text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_well_formed_characters_pass),
        cmocka_unit_test(test_random_bytes_stream_as_they_read_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
