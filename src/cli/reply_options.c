#include "cli/reply_options.h"

#include <stdlib.h>

#include "chat/builtin/reply_settings.h"

json_t *cli_switch(const char *text, pt_error *error) {
    int place;
    if (!cli_choice(&(cli_option){.value_name = "off|on|auto", .target = &place}, text, error))
        return NULL;
    return place == 2 ? json_null() : json_boolean(place);
}

static json_t *parse_value(const pt_setting_rule *rule, const char *text, pt_error *error) {
    if (rule->kind == PT_SETTING_SWITCH)
        return cli_switch(text, error);
    union {
        int64_t whole;
        float real;
    } number;
    cli_option ranged = {.target = &number, CLI_RANGE(rule->minimum, rule->maximum)};
    if (rule->kind == PT_SETTING_WHOLE)
        return cli_integer(&ranged, text, error) ? json_integer(number.whole) : NULL;
    // As a float, 0.1 would be stored as 0.100000001.
    return cli_float(&ranged, text, error) ? json_real(strtod(text, NULL)) : NULL;
}

bool cli_setting(const cli_option *option, const char *text, pt_error *error) {
    const cli_setting_target *target = option->target;
    pt_error_set(error, "out of memory");
    return json_object_set_new(target->settings, target->name,
                               parse_value(pt_reply_setting_rule(target->name), text, error)) == 0;
}
