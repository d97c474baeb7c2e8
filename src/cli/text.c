#include "cli/text.h"

#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

void cli_require_text(const cli_call *call, const cli_text_source *source) {
    if (!source->text == !source->file)
        cli_misuse(call, "give either -p TEXT or -f FILE");
}

static void print(void *stream, pt_span character) {
    (void)fwrite(character.data, 1, character.size, stream); // cli_exit reads the stream's error.
}

static void print_on_terminal(void *stream, pt_span character) {
    const uint8_t *bytes = (const uint8_t *)character.data;
    bool control = bytes[0] < ' ' || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0);
    if (!control || bytes[0] == '\t' || bytes[0] == '\n')
        print(stream, character);
    else if (bytes[0] != '\r')
        print(stream, pt_span_of("\uFFFD"));
}

pt_utf8_stream cli_text_output(FILE *stream) {
    return (pt_utf8_stream){.on_character = isatty(fileno(stream)) ? print_on_terminal : print,
                            .context = stream};
}

void cli_write_text(FILE *stream, pt_span text) {
    pt_utf8_stream output = cli_text_output(stream);
    pt_utf8_stream_write(&output, text);
    pt_utf8_stream_finish(&output);
}

void cli_print_ids(pt_tokens tokens) {
    putchar('[');
    for (size_t i = 0; i < tokens.count; i++)
        printf("%s%d", i > 0 ? ", " : "", tokens.items[i]);
    puts("]");
}
