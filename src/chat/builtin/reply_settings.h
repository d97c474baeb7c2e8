// How replies are written, as a JSON object such as {"temperature": 0.2, "thinking": false}. What
// it leaves out has its default.
#pragma once

#include "chat/request.h"

typedef enum pt_setting_kind {
    PT_SETTING_SWITCH,
    PT_SETTING_WHOLE,
    PT_SETTING_REAL
} pt_setting_kind;

typedef struct pt_setting_rule {
    const char *name;
    pt_setting_kind kind;
    double minimum, maximum;
} pt_setting_rule;

// NULL for an unknown name.
const pt_setting_rule *pt_reply_setting_rule(const char *name);

// A null passes, and stands for the default.
bool pt_reply_settings_check(json_t *settings, pt_error *error);

// The numbers that hold where none is set.
json_t *pt_reply_defaults(void);

// With a fresh seed, unless the settings have one.
pt_decoding pt_reply_decoding(const json_t *settings);
pt_thinking pt_reply_thinking(const json_t *settings);
