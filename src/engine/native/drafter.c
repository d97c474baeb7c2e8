#include "engine/native/drafter.h"

#include <math.h>

// What is assumed until the reply shows otherwise.
static const float first_chances[PT_LONGEST_MATCH] = {0.15F, 0.3F,  0.5F, 0.6F,
                                                      0.7F,  0.75F, 0.8F, 0.9F};
static const float first_weight = 4;
static const double first_token_cost = 0.15;

static const float guess_memory = 0.95F;
static const double time_learning = 0.2;

// A guess is dropped when its gain is this close to its cost, since both are estimates.
static const double margin = 1.5;

pt_drafter pt_drafter_start(void) {
    pt_drafter drafter = {.token_cost = first_token_cost};
    for (size_t i = 0; i < PT_LONGEST_MATCH; i++)
        drafter.records[i] =
            (struct pt_guess_record){first_chances[i] * first_weight, first_weight};
    return drafter;
}

// The text is `text` and then `next`. Of equal matches, the latest wins.
static void find_match(pt_drafter *drafter, pt_tokens text, pt_token next) {
    drafter->match = 0;
    for (size_t at = text.count; at-- > 0 && drafter->match < PT_LONGEST_MATCH;) {
        if (text.items[at] != next)
            continue;
        size_t length = 1;
        while (length < PT_LONGEST_MATCH && length <= at &&
               text.items[at - length] == text.items[text.count - length])
            length++;
        if (length > drafter->match) {
            drafter->match = length;
            drafter->source = at + 1;
        }
    }
}

void pt_drafter_follow(pt_drafter *drafter, pt_tokens text, pt_token next) {
    if (drafter->match) {
        struct pt_guess_record *record = &drafter->records[drafter->match - 1];
        bool right = text.items[drafter->source] == next;
        record->right = record->right * guess_memory + (float)right;
        record->made = record->made * guess_memory + 1;
        // A long match that holds is followed, though a later place may match its end as well.
        if (right && drafter->match == PT_LONGEST_MATCH) {
            drafter->source++;
            return;
        }
    }
    find_match(drafter, text, next);
}

size_t pt_drafter_propose(const pt_drafter *drafter, pt_tokens text, pt_token next, size_t most,
                          pt_token draft[PT_MAX_DRAFT]) {
    double chance = 1; // That the whole draft holds.
    double tokens = 1; // That the pass is expected to give.
    size_t count = 0;
    for (; drafter->match && count < pt_min(most, PT_MAX_DRAFT); count++) {
        const struct pt_guess_record *record =
            &drafter->records[pt_min(drafter->match + count, PT_LONGEST_MATCH) - 1];
        chance *= record->right / record->made;
        double cost = 1 + (double)count * drafter->token_cost;
        if (chance / drafter->token_cost < margin * tokens / cost)
            break;
        tokens += chance;
        // A source near the end runs on into the draft, as a repeating pattern does.
        size_t at = drafter->source + count;
        if (at < text.count)
            draft[count] = text.items[at];
        else
            draft[count] = at == text.count ? next : draft[at - text.count - 1];
    }
    return count;
}

void pt_drafter_time_pass(pt_drafter *drafter, size_t drafted, double seconds) {
    if (drafted == 0) {
        double known = drafter->pass_seconds > 0 ? drafter->pass_seconds : seconds;
        drafter->pass_seconds = known + time_learning * (fmin(seconds, 2 * known) - known);
    } else if (drafter->pass_seconds > 0) {
        // The bounds keep one interrupted pass from ending speculation for good.
        double cost = (seconds / drafter->pass_seconds - 1) / (double)drafted;
        cost = fmax(fmin(cost, fmin(2 * drafter->token_cost, 1)), 0.05);
        drafter->token_cost += time_learning * (cost - drafter->token_cost);
    }
}
