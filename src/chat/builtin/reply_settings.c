#include "chat/builtin/reply_settings.h"

#include <math.h>

#include "base/numbers.h"
#include "base/random.h"

// As in llama.cpp, -1 stands for no limit, or for a new seed.
static const pt_setting_rule rules[] = {
    {"thinking", PT_SETTING_SWITCH, 0, 0},
    {"tools", PT_SETTING_SWITCH, 0, 0},
    {"max_tokens", PT_SETTING_WHOLE, -1, INT32_MAX},
    {"temperature", PT_SETTING_REAL, 0, 1000},
    {"top_k", PT_SETTING_WHOLE, 0, INT32_MAX},
    {"top_p", PT_SETTING_REAL, 0, 1},
    {"min_p", PT_SETTING_REAL, 0, 1},
    {"repeat_last_n", PT_SETTING_WHOLE, -1, INT32_MAX},
    {"repeat_penalty", PT_SETTING_REAL, 0.001, 1000},
    {"frequency_penalty", PT_SETTING_REAL, -1000, 1000},
    {"presence_penalty", PT_SETTING_REAL, -1000, 1000},
    {"seed", PT_SETTING_WHOLE, -1, UINT32_MAX},
};

const pt_setting_rule *pt_reply_setting_rule(const char *name) {
    for (size_t i = 0; i < PT_COUNT(rules); i++)
        if (strcmp(name, rules[i].name) == 0)
            return &rules[i];
    return NULL;
}

static bool check(const char *name, const json_t *value, pt_error *error) {
    const pt_setting_rule *rule = pt_reply_setting_rule(name);
    if (!rule)
        return PT_REFUSE(error, PT_CAUSE_REQUEST, "there is no setting '%.80s'", name);
    if (json_is_null(value))
        return true;
    if (rule->kind == PT_SETTING_SWITCH)
        return json_is_boolean(value) ||
               PT_REFUSE(error, PT_CAUSE_REQUEST, "the setting '%s' must be true or false", name);
    bool whole = rule->kind == PT_SETTING_WHOLE;
    double number = json_number_value(value);
    return ((whole ? json_is_integer(value) : json_is_number(value)) && number >= rule->minimum &&
            number <= rule->maximum) ||
           PT_REFUSE(error, PT_CAUSE_REQUEST, "the setting '%s' must be a %s from %.10g to %.10g",
                     name, whole ? "whole number" : "number", rule->minimum, rule->maximum);
}

bool pt_reply_settings_check(json_t *settings, pt_error *error) {
    if (!json_is_object(settings))
        return PT_REFUSE(error, PT_CAUSE_REQUEST, "the settings must be an object");
    const char *name;
    json_t *value;
    json_object_foreach(settings, name, value) {
        if (!check(name, value, error))
            return false;
    }
    return true;
}

// Without the noise of a float's last digits.
static double tidy(double setting) {
    return round(setting * 1e4) / 1e4;
}

json_t *pt_reply_defaults(void) {
    pt_sampling usual = PT_DEFAULT_SAMPLING;
    return json_pack("{si sf sI sf sf sI sf sf sf}", "max_tokens", -1, "temperature",
                     tidy(usual.temperature), "top_k", (json_int_t)usual.top_k, "top_p",
                     tidy(usual.top_p), "min_p", tidy(usual.min_p), "repeat_last_n",
                     (json_int_t)usual.penalty_window, "repeat_penalty", tidy(usual.repeat_penalty),
                     "frequency_penalty", tidy(usual.frequency_penalty), "presence_penalty",
                     tidy(usual.presence_penalty));
}

static double number_or(const json_t *settings, const char *name, double otherwise) {
    return pt_json_member(settings, name) ? pt_json_number_at(settings, name) : otherwise;
}

static size_t limit(double count) {
    return count < 0 ? SIZE_MAX : (size_t)count;
}

pt_decoding pt_reply_decoding(const json_t *settings) {
    pt_sampling usual = PT_DEFAULT_SAMPLING;
    double seed = number_or(settings, "seed", -1);
    return (pt_decoding){
        .max_tokens = limit(number_or(settings, "max_tokens", -1)),
        .sampling = {
            .temperature = number_or(settings, "temperature", usual.temperature),
            .top_k = limit(number_or(settings, "top_k", (double)usual.top_k)),
            .top_p = number_or(settings, "top_p", usual.top_p),
            .min_p = number_or(settings, "min_p", usual.min_p),
            .penalty_window =
                limit(number_or(settings, "repeat_last_n", (double)usual.penalty_window)),
            .repeat_penalty = number_or(settings, "repeat_penalty", usual.repeat_penalty),
            .frequency_penalty = number_or(settings, "frequency_penalty", usual.frequency_penalty),
            .presence_penalty = number_or(settings, "presence_penalty", usual.presence_penalty),
            .seed = seed < 0 ? pt_fresh_seed() : (uint64_t)seed,
        }};
}

pt_thinking pt_reply_thinking(const json_t *settings) {
    const json_t *thinking = pt_json_member(settings, "thinking");
    if (!thinking)
        return PT_THINKING_DEFAULT;
    return json_is_true(thinking) ? PT_THINKING_ON : PT_THINKING_OFF;
}
