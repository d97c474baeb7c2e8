// Each pattern admits the usual forms of its format, and nothing that its RFC or a common library
// refuses: no year 0, leap second, or fraction beyond nanoseconds.
#include "text/grammar/pattern.h"

#define YEAR "(000[1-9]|00[1-9]\\d|0[1-9]\\d\\d|[1-9]\\d{3})"
#define FOURTH "(0[48]|[2468][048]|[13579][26])"
#define MONTH_AND_DAY                                                                              \
    "((0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
#define DATE "(" YEAR "-" MONTH_AND_DAY "|(\\d\\d" FOURTH "|" FOURTH "00)-02-29)"
#define CLOCK "([01]\\d|2[0-3]):[0-5]\\d"
#define TIME CLOCK ":[0-5]\\d(\\.\\d{1,9})?(Z|[+-]" CLOCK ")"

// RFC 3339 lets a duration skip no unit between two that it has.
#define COUNT "\\d{1,6}"
#define UNITS(a, b, c)                                                                             \
    "(" COUNT a "(" COUNT b "(" COUNT c ")?)?|" COUNT b "(" COUNT c ")?|" COUNT c ")"
#define HOURS "T" UNITS("H", "M", "S")

#define HEX "[0-9a-fA-F]"
#define UUID(version, variant)                                                                     \
    HEX "{8}-" HEX "{4}-" version HEX "{3}-" variant HEX "{3}-" HEX "{12}"

// The counts keep a name within 253 characters, and an address within 254.
#define LABEL "[a-zA-Z0-9]([a-zA-Z0-9-]{0,29}[a-zA-Z0-9])?"
#define ATOM "[a-zA-Z0-9_+-]"
#define TOP_LABEL "[a-zA-Z]{2,24}"

#define OCTET "(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)"
#define IPV4 OCTET "(\\." OCTET "){3}"
#define GROUP HEX "{1,4}"
#define GROUPS(more) GROUP "(:" GROUP "){0," #more "}"
#define AROUND_GAP(before, after) "|" GROUP "(:" GROUP "){" #before "}::(" GROUPS(after) ")?"
#define IPV6_WITHOUT_GAP GROUP "(:" GROUP "){7}"
// clang-format off
#define IPV6_WITH_GAP "::(" GROUPS(6) ")?" AROUND_GAP(0, 5) AROUND_GAP(1, 4) AROUND_GAP(2, 3) \
    AROUND_GAP(3, 2) AROUND_GAP(4, 1) AROUND_GAP(5, 0) "|(" GROUP ":){7}:"
// clang-format on

#define URI_CHARACTER "([a-zA-Z0-9._~!$&'()*+,;=:@/?-]|%" HEX HEX ")"
#define URI(name, path_count, fragment_count)                                                      \
    "^[a-z][a-z0-9+.-]{0,15}://(" name "|" IPV4 ")(:([1-5]\\d{4}|[1-9]\\d{0,3}))?"                 \
    "([/?]" URI_CHARACTER path_count ")?(#" URI_CHARACTER fragment_count ")?$"
#define HOST "(" LABEL "\\.){0,5}" TOP_LABEL

// The first row that fits a string's limit is used. Counting a whole's characters as well as each
// part's takes many rules, so a URI's parts either have no counts, or ones that keep to the limit.
static const struct {
    const char *name;
    const char *pattern;
    uint32_t greatest_limit;
} formats[] = {
    {"date", "^" DATE "$", PT_UNBOUNDED},
    {"time", "^" TIME "$", PT_UNBOUNDED},
    {"date-time", "^" DATE "T" TIME "$", PT_UNBOUNDED},
    {"duration", "^P(" UNITS("Y", "M", "D") "(" HOURS ")?|" HOURS "|" COUNT "W)$", PT_UNBOUNDED},
    {"uuid", "^" UUID(HEX, HEX) "$", PT_UNBOUNDED},
    {"uuid4", "^" UUID("4", "[89abAB]") "$", PT_UNBOUNDED},
    {"email", "^" ATOM "{1,24}(\\." ATOM "{1,19}){0,2}@(" LABEL "\\.){1,4}" TOP_LABEL "$",
     PT_UNBOUNDED},
    {"hostname", "^" LABEL "(\\." LABEL "){0,6}$", PT_UNBOUNDED},
    {"ipv4", "^" IPV4 "$", PT_UNBOUNDED},
    {"ipv6", "^(" IPV6_WITHOUT_GAP "|" IPV6_WITH_GAP ")$", PT_UNBOUNDED},
    {"uri", URI("([a-zA-Z0-9]+(-[a-zA-Z0-9]+)*\\.)*[a-zA-Z]+", "*", "*"), 1024},
    {"uri", URI(HOST, "{0,220}", "{0,40}"), 2047},
    {"uri", URI(HOST, "{0,500}", "{0,100}"), PT_UNBOUNDED},
    // Pydantic's, for secrets, bytes and paths.
    {"password", "", PT_UNBOUNDED},
    {"binary", "", PT_UNBOUNDED},
    {"path", "", PT_UNBOUNDED},
};

bool pt_format_pattern(pt_span format, uint32_t max_length, pt_span *pattern) {
    for (size_t i = 0; i < PT_COUNT(formats); i++)
        if (pt_span_is(format, formats[i].name) && max_length <= formats[i].greatest_limit) {
            *pattern = pt_span_of(formats[i].pattern);
            return true;
        }
    return false;
}

bool pt_pattern_admits_format(pt_span pattern, pt_span format) {
    // zod's, which have lookaheads.
    static const char email[] = "^(?!\\.)(?!.*\\.\\.)([A-Za-z0-9_'+\\-\\.]*)[A-Za-z0-9_+-]@"
                                "([A-Za-z0-9][A-Za-z0-9\\-]*\\.)+[A-Za-z]{2,}$";
    static const char duration[] = "^P(?:(\\d+W)|(?!.*W)(?=\\d|T\\d)(\\d+Y)?(\\d+M)?(\\d+D)?"
                                   "(T(?=\\d)(\\d+H)?(\\d+M)?(\\d+([.,]\\d+)?S)?)?)$";
    return (pt_span_is(format, "email") && pt_span_is(pattern, email)) ||
           (pt_span_is(format, "duration") && pt_span_is(pattern, duration));
}
