// The flags that `run` and `chat` share, as chat/builtin/reply_settings.h has them.
#pragma once

#include "base/json.h"
#include "cli/options.h"

typedef struct cli_reply_options {
    json_t *settings; // Start it as an empty object. It gets only what was given.
    const char *system;
    bool no_speculation;
} cli_reply_options;

typedef struct cli_setting_target {
    json_t *settings;
    const char *name;
} cli_setting_target;

cli_parser cli_setting; // cli_setting_target; the setting's rule gives the range

// For "on|off|auto", where auto is JSON's null.
json_t *cli_switch(const char *text, pt_error *error);

#define CLI_SETTING(names, value_name, options, name, help)                                        \
    CLI_OPTION(names, value_name, cli_setting,                                                     \
               (&(cli_setting_target){(options)->settings, (name)}), help)

#define CLI_REPLY_OPTIONS(options)                                                                 \
    CLI_OPTION("-sys, --system-prompt", "TEXT", cli_text, &(options)->system,                      \
               "what the model is told before the first message"),                                 \
        CLI_SETTING("-rea, --reasoning", "on|off|auto", options, "thinking",                       \
                    "whether a model that can think does so first"),                               \
        CLI_SETTING("-n, --predict, --n-predict", "N", options, "max_tokens",                      \
                    "the most tokens to write; -1 for no limit"),                                  \
        CLI_SETTING("--temp, --temperature", "T", options, "temperature",                          \
                    "0 always takes the likeliest token"),                                         \
        CLI_SETTING("--top-k", "N", options, "top_k",                                              \
                    "choose among the N likeliest tokens; 0 for all"),                             \
        CLI_SETTING("--top-p", "P", options, "top_p",                                              \
                    "choose among the likeliest tokens that add up to P"),                         \
        CLI_SETTING("--min-p", "P", options, "min_p",                                              \
                    "skip tokens under P times as likely as the best"),                            \
        CLI_SETTING("--repeat-last-n", "N", options, "repeat_last_n",                              \
                    "tokens that the penalties look back on; -1 for all"),                         \
        CLI_SETTING("--repeat-penalty", "X", options, "repeat_penalty",                            \
                    "divides a repeated token's logit"),                                           \
        CLI_SETTING("--frequency-penalty", "X", options, "frequency_penalty",                      \
                    "lowers a token's logit for each use"),                                        \
        CLI_SETTING("--presence-penalty", "X", options, "presence_penalty",                        \
                    "lowers a used token's logit once"),                                           \
        CLI_SETTING("-s, --seed", "N", options, "seed", "repeats a run; -1 for a new one"),        \
        CLI_FLAG("--no-speculation", &(options)->no_speculation,                                   \
                 "write token by token, without guessing ahead")
