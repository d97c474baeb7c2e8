#include "gguf/convert/convert.h"
#include "base/numbers.h"
#include "cli/commands.h"

bool cli_convert(const cli_call *call, pt_error *error) {
    static const pt_tensor_type types[] = {PT_TYPE_F16, PT_TYPE_Q8_0, PT_TYPE_Q4_0};
    const char *folder = NULL;
    const char *path = NULL;
    int choice = 0;
    const cli_option options[] = {
        CLI_OPTION(NULL, "DIR", cli_text, &folder,
                   "a folder with config.json, tokenizer.json and safetensors", .required = true),
        CLI_OPTION(NULL, "OUT.gguf", cli_text, &path, "the file to write", .required = true),
        CLI_OPTION("--outtype", "f16|q8_0|q4_0", cli_choice, &choice,
                   "the type of the weights (default: f16)"),
    };
    cli_parse(call, options, PT_COUNT(options));
    return pt_convert(folder, path, types[choice], &cli_progress, error);
}
