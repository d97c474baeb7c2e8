#include <signal.h>
#include <stdio.h>

#include "base/numbers.h"
#include "cli/commands.h"

static const struct {
    const char *name;
    bool (*run)(const cli_call *call, pt_error *error);
    const char *summary;
} commands[] = {
    {"tune", cli_tune, "Measure the ways to run a model here, and keep the fastest"},
    {"serve", cli_serve, "Serve an OpenAI-compatible API"},
    {"chat", cli_chat, "Chat with a model, offline"},
    {"chats", cli_chats, "List, search, export and delete chats"},
    {"bench", cli_bench, "Time prefill and decode, alone or against llama.cpp"},
    {"fit", cli_fit, "Show whether a model fits in memory, and with what context"},
    {"device", cli_device, "Show this device's cores, accelerators, memory, battery and heat"},
    {"backend", cli_backend, "Name builds of llama.cpp, and choose where models run"},
    {"capture", cli_capture, "Copy what 'device' reads into a folder, for a bug report"},
    {"lab", cli_lab, "List, compare, import and export results"},
    {"phone", cli_phone, "Measure kernels and builds of llama.cpp on a phone, over adb"},
    {"models", cli_models, "List the models that are here, and those to download"},
    {"pull", cli_pull, "Download a model into the library"},
    {"import", cli_import, "Copy a GGUF file into the library"},
    {"rm", cli_rm, "Remove a model from the library"},
    {"convert", cli_convert, "Convert a Hugging Face folder to a GGUF file"},
    {"run", cli_run, "Answer one message, or continue a text"},
    {"perplexity", cli_perplexity, "Measure how well a model predicts a text"},
    {"tokenize", cli_tokenize, "Show the tokens that a model makes of a text"},
    {"template", cli_template, "Show the prompt for an OpenAI chat request on standard input"},
    {"app", cli_app, "Serve for the Android app, which speaks on standard input and output"},
};

static void print_help(FILE *stream) {
    fputs("usage: palmtune COMMAND [ARGUMENT...]\n\n"
          "Finds the fastest way to run a language model on this device, by measuring.\n\n",
          stream);
    for (size_t i = 0; i < PT_COUNT(commands); i++)
        fprintf(stream, "  %-12s%s\n", commands[i].name, commands[i].summary);
    fputs("\n'palmtune COMMAND --help' explains a command. 'palmtune --version' shows the "
          "version.\n",
          stream);
}

static int run_command(const char *name, char **arguments) {
    for (size_t i = 0; i < PT_COUNT(commands); i++) {
        if (strcmp(name, commands[i].name) != 0)
            continue;
        pt_error error = {0};
        cli_catch_interrupts();
        signal(SIGXFSZ, SIG_IGN); // A limit on file size is then an ordinary error.
        if (commands[i].run(&(cli_call){name, commands[i].summary, arguments}, &error))
            return CLI_SUCCESS;
        if (!cli_interrupted())
            cli_note("%s", error.message);
        return CLI_FAILURE;
    }
    cli_note("unknown command '%s' (see 'palmtune --help')", name);
    return CLI_MISUSE;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_help(stderr);
        cli_exit(CLI_MISUSE);
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
        print_help(stdout);
    else if (strcmp(argv[1], "--version") == 0)
        puts("palmtune " PT_VERSION);
    else
        cli_exit(run_command(argv[1], argv + 2));
    cli_exit(CLI_SUCCESS);
}
