// An expression earns a flag when enough of its items have it. Each flag spreads upwards from the
// expressions that need none, in linear time and without recursion.
#include <stdlib.h>

#include "text/grammar/expression.h"

#define NEVER UINT32_MAX

// How many of a node's first `among` items must have the flag.
typedef struct demand {
    size_t needed;
    size_t among;
} demand;

static demand demand_of(pt_node node, uint8_t flag, const uint8_t *flags) {
    if (node.kind == PT_RANGES) {
        bool has = flag == PT_ADVANCES || (flag == PT_ENDS && node.count > 0);
        return (demand){has ? 0 : NEVER, 0};
    }
    if (flag != PT_ADVANCES) {
        if (node.kind == PT_REPEAT && node.min == 0)
            return (demand){0, 0};
        return (demand){node.kind == PT_CHOICE ? 1 : node.count, node.count};
    }
    for (size_t i = 0; node.kind == PT_SEQUENCE && i < node.count; i++)
        if (!(flags[node.items[i]] & PT_MAY_BE_EMPTY))
            return (demand){i + 1, i + 1};
    return (demand){node.count, node.count};
}

typedef struct use {
    pt_expression user;
    uint32_t next; // The item's next use, or 0.
} use;

typedef struct tally {
    uint32_t missing;
    uint32_t first_use;
} tally;

static void spread(const pt_grammar *grammar, uint8_t flag, uint8_t *flags, tally *tallies,
                   use *uses, pt_expression *earners) {
    memset(tallies, 0, pt_grammar_size(grammar) * sizeof *tallies);
    uint32_t use_count = 0;
    size_t earner_count = 0;
    for (pt_expression user = 0; user < pt_grammar_size(grammar); user++) {
        pt_node node = pt_node_of(grammar, user);
        demand wanted = demand_of(node, flag, flags);
        tallies[user].missing = (uint32_t)wanted.needed;
        if (wanted.needed == 0)
            earners[earner_count++] = user;
        for (size_t i = 0; i < wanted.among; i++) {
            uses[++use_count] = (use){user, tallies[node.items[i]].first_use};
            tallies[node.items[i]].first_use = use_count;
        }
    }
    while (earner_count > 0) {
        pt_expression earner = earners[--earner_count];
        flags[earner] |= flag;
        for (uint32_t at = tallies[earner].first_use; at; at = uses[at].next) {
            uint32_t *missing = &tallies[uses[at].user].missing;
            if (*missing == 1)
                earners[earner_count++] = uses[at].user;
            *missing -= *missing > 0;
        }
    }
}

uint8_t *pt_grammar_analyze(const pt_grammar *grammar, pt_error *error) {
    size_t size = pt_grammar_size(grammar);
    tally *tallies = pt_allocate(size, sizeof *tallies, error);
    use *uses = pt_allocate(grammar->nodes.words.count, sizeof *uses, error);
    pt_expression *earners = pt_allocate(size, sizeof *earners, error);
    uint8_t *flags = tallies && uses && earners ? pt_allocate(size, 1, error) : NULL;
    for (uint8_t flag = PT_ENDS; flags && flag <= PT_ADVANCES; flag *= 2)
        spread(grammar, flag, flags, tallies, uses, earners);
    free(tallies);
    free(uses);
    free(earners);
    return flags;
}
