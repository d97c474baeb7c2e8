#include <stdlib.h>

#include "base/numbers.h"
#include "chat/openai/request.h"
#include "chat/prompt/prompt.h"
#include "cli/commands.h"
#include "cli/model.h"
#include "cli/text.h"
#include "text/tokenizer.h"

typedef struct request {
    const char *model;
    const char *template;
    const char *bos;
    const char *eos;
    bool ids;
    bool grammar;
    pt_model_file file; // Of the model.
} request;

static char *read_text(const char *path, pt_span *text, pt_error *error) {
    char *contents = pt_read_file(path, PT_MAX_TEXT_BYTES, &text->size, error);
    if (contents)
        *text = (pt_span){contents, pt_tidy_text(contents, text->size)};
    return contents;
}

static pt_chat_format *open_format(request *wanted, pt_error *error) {
    if (wanted->model)
        return cli_find_model(&wanted->file, wanted->model, error)
                   ? pt_chat_format_of_model(wanted->file.path.text, error)
                   : NULL;
    pt_span source;
    char *contents = read_text(wanted->template, &source, error);
    if (!contents)
        return NULL;
    pt_chat_format *format =
        pt_chat_format_create(source, pt_span_of(wanted->bos ? wanted->bos : ""),
                              pt_span_of(wanted->eos ? wanted->eos : ""), error);
    if (!format)
        pt_error_prefix(error, "%s", wanted->template);
    free(contents);
    return format;
}

static bool print_ids(const char *path, const pt_prompt *prompt, pt_error *error) {
    pt_gguf *file = pt_gguf_open(path, error);
    pt_tokenizer *tokenizer = file ? pt_tokenizer_open(file, error) : NULL;
    pt_tokens tokens = {0};
    bool ok = tokenizer && pt_tokenizer_encode(tokenizer, pt_buffer_span(&prompt->text.text),
                                               pt_prompt_encoding(prompt), &tokens, error);
    if (ok)
        cli_print_ids(tokens);
    free(tokens.items);
    pt_tokenizer_close(tokenizer);
    pt_gguf_close(file);
    return ok;
}

static bool print_prompt(const request *wanted, const pt_prompt *prompt, pt_error *error) {
    cli_progress_clear();
    if (wanted->ids)
        return print_ids(wanted->file.path.text, prompt, error);
    cli_write_text(stdout, pt_buffer_span(wanted->grammar ? &prompt->grammar : &prompt->text.text));
    return true;
}

static bool show(const request *wanted, const pt_chat_format *format, pt_error *error) {
    pt_span json;
    char *contents = read_text("/dev/stdin", &json, error);
    if (!contents)
        return false;
    pt_openai_request asked;
    pt_prompt prompt = {0};
    bool ok = pt_openai_request_read(&asked, PT_OPENAI_CHAT, json, error) &&
              pt_prompt_build(&prompt, format, &asked.request.chat, error) &&
              print_prompt(wanted, &prompt, error);
    pt_prompt_free(&prompt);
    pt_openai_request_free(&asked);
    free(contents);
    return ok;
}

// Negative when the clock decides.
static int64_t fixed_time(const cli_call *call) {
    const char *text = getenv("SOURCE_DATE_EPOCH");
    int64_t seconds = -1;
    pt_error error;
    if (text && *text &&
        !cli_integer(&(cli_option){.target = &seconds, CLI_RANGE(0, 1e11)}, text, &error))
        cli_misuse(call, "SOURCE_DATE_EPOCH: %s", error.message);
    return seconds;
}

bool cli_template(const cli_call *call, pt_error *error) {
    request wanted = {0};
    const cli_option options[] = {
        CLI_OPTION("-m, --model", "MODEL", cli_text, &wanted.model, CLI_MODEL_HELP),
        CLI_OPTION("--template", "FILE", cli_text, &wanted.template,
                   "a Jinja chat template instead"),
        CLI_OPTION("--bos", "TEXT", cli_text, &wanted.bos, "that template's bos_token"),
        CLI_OPTION("--eos", "TEXT", cli_text, &wanted.eos, "that template's eos_token"),
        CLI_FLAG("--ids", &wanted.ids, "print the prompt's token ids instead"),
        CLI_FLAG("--grammar", &wanted.grammar, "print the grammar of the reply instead, if any"),
    };
    cli_parse(call, options, PT_COUNT(options));
    if (!wanted.model == !wanted.template)
        cli_misuse(call, "give either -m MODEL or --template FILE");
    if (wanted.model && (wanted.bos || wanted.eos))
        cli_misuse(call, "--bos and --eos go with --template; a model has its own");
    if (wanted.ids && (!wanted.model || wanted.grammar))
        cli_misuse(call, "--ids goes with -m MODEL, and not with --grammar");
    int64_t now = fixed_time(call);

    pt_chat_format *format = open_format(&wanted, error);
    if (format && now >= 0)
        pt_chat_format_fix_time(format, (time_t)now);
    bool ok = format && show(&wanted, format, error);
    pt_chat_format_free(format);
    return ok;
}
