// Each command is one file and one function. It describes its options in a table, hands that to
// cli_parse, calls the library with &cli_progress, and prints. main reports its error.
#pragma once

#include "cli/console.h"
#include "cli/options.h"

bool cli_app(const cli_call *call, pt_error *error);
bool cli_backend(const cli_call *call, pt_error *error);
bool cli_bench(const cli_call *call, pt_error *error);
bool cli_capture(const cli_call *call, pt_error *error);
bool cli_chat(const cli_call *call, pt_error *error);
bool cli_chats(const cli_call *call, pt_error *error);
bool cli_convert(const cli_call *call, pt_error *error);
bool cli_device(const cli_call *call, pt_error *error);
bool cli_fit(const cli_call *call, pt_error *error);
bool cli_import(const cli_call *call, pt_error *error);
bool cli_lab(const cli_call *call, pt_error *error);
bool cli_models(const cli_call *call, pt_error *error);
bool cli_perplexity(const cli_call *call, pt_error *error);
bool cli_phone(const cli_call *call, pt_error *error);
bool cli_pull(const cli_call *call, pt_error *error);
bool cli_rm(const cli_call *call, pt_error *error);
bool cli_run(const cli_call *call, pt_error *error);
bool cli_serve(const cli_call *call, pt_error *error);
bool cli_template(const cli_call *call, pt_error *error);
bool cli_tokenize(const cli_call *call, pt_error *error);
bool cli_tune(const cli_call *call, pt_error *error);
