#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "cli/commands.h"
#include "cli/model.h"
#include "cli/text.h"
#include "text/tokenizer.h"

typedef struct request {
    const char *model;
    cli_text_source source;
    bool ids;
    bool no_bos;
    bool no_parse_special;
    bool show_count;
} request;

// A label may be part of a character, which only a file or a pipe gets as it is.
static void print_labels(const pt_tokenizer *tokenizer, pt_tokens tokens) {
    bool on_terminal = isatty(STDOUT_FILENO);
    pt_utf8_stream output = cli_text_output(stdout);
    for (size_t i = 0; i < tokens.count; i++) {
        pt_span label = pt_tokenizer_label(tokenizer, tokens.items[i]);
        printf("%6d -> '", tokens.items[i]);
        if (on_terminal)
            pt_utf8_stream_write(&output, label);
        else
            output.on_character(output.context, label);
        pt_utf8_stream_finish(&output);
        puts("'");
    }
}

static bool tokenize(const request *wanted, const pt_tokenizer *tokenizer, pt_error *error) {
    pt_span text = pt_span_of(wanted->source.text ? wanted->source.text : "");
    char *contents = NULL;
    if (wanted->source.file) {
        // Byte for byte, unlike a prompt: the point here is to see what those bytes become.
        text.data = contents =
            pt_read_file(wanted->source.file, PT_MAX_TEXT_BYTES, &text.size, error);
        if (!contents)
            return false;
    }
    pt_encode_options options = {.add_special = !wanted->no_bos,
                                 .parse_special = !wanted->no_parse_special};
    pt_tokens tokens;
    bool encoded = pt_tokenizer_encode(tokenizer, text, options, &tokens, error);
    free(contents);
    if (!encoded)
        return false;

    cli_progress_clear();
    if (wanted->ids)
        cli_print_ids(tokens);
    else
        print_labels(tokenizer, tokens);
    if (wanted->show_count)
        printf("Total number of tokens: %zu\n", tokens.count);
    free(tokens.items);
    return true;
}

bool cli_tokenize(const cli_call *call, pt_error *error) {
    request wanted = {0};
    bool from_stdin = false;
    const cli_option options[] = {
        CLI_MODEL_OPTION(&wanted.model),
        CLI_TEXT_OPTIONS(&wanted.source),
        CLI_FLAG("--stdin", &from_stdin, "read the text from standard input instead"),
        CLI_FLAG("--ids", &wanted.ids, "print only a list of the ids"),
        CLI_FLAG("--no-bos", &wanted.no_bos, "do not add the model's start and end tokens"),
        CLI_FLAG("--no-parse-special", &wanted.no_parse_special,
                 "read the names of control tokens as plain text"),
        CLI_FLAG("--show-count", &wanted.show_count, "also print the number of tokens"),
    };
    cli_parse(call, options, PT_COUNT(options));
    if (from_stdin)
        wanted.source = (cli_text_source){.file = "/dev/stdin"};
    cli_require_text(call, &wanted.source);

    pt_model_file model;
    if (!cli_find_model(&model, wanted.model, error))
        return false;
    pt_gguf *file = pt_gguf_open(model.path.text, error);
    if (!file)
        return false;
    pt_tokenizer *tokenizer = pt_tokenizer_open(file, error);
    bool ok = tokenizer && tokenize(&wanted, tokenizer, error);
    pt_tokenizer_close(tokenizer);
    pt_gguf_close(file);
    return ok;
}
