// The MODEL argument.
#pragma once

#include "cli/options.h"
#include "store/model.h"

#define CLI_MODEL_HELP "a library name, a GGUF file, or a stand-in such as shape:llama-3.2-1b:Q4_0"

// A row for an option table; `name` points to a const char *.
#define CLI_MODEL_OPTION(name)                                                                     \
    CLI_OPTION("-m, --model", "MODEL", cli_text, name, CLI_MODEL_HELP, .required = true)

// Finds the file, and says so on standard error if it is a stand-in.
bool cli_find_model(pt_model_file *model, const char *name, pt_error *error);
