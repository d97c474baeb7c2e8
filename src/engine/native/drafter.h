// Speculation by prompt lookup: guesses that the text goes on as it did where its end occurred
// before. It learns how often such guesses hold and what checking them costs, and drafts only as
// far as that pays.
#pragma once

#include "kernels/matrix.h"
#include "text/tokens.h"

enum { PT_MAX_DRAFT = PT_SHORT_BATCH - 1, PT_LONGEST_MATCH = 8 };

typedef struct pt_drafter {
    // By the length of the match, less 1: how often the token after it was the one chosen.
    struct pt_guess_record {
        float right, made;
    } records[PT_LONGEST_MATCH];
    double pass_seconds; // With no draft; 0 until one is timed.
    double token_cost;   // Of each drafted token, in such passes.

    size_t source; // Where the text has the guess for its next token,
    size_t match;  // after so many tokens that are the same as its last; 0 for no guess.
} pt_drafter;

pt_drafter pt_drafter_start(void);

// Takes the text each time that it has gained a token. Guesses count whether drafted or not.
void pt_drafter_follow(pt_drafter *drafter, pt_tokens text, pt_token next);

// Puts up to `most` tokens in `draft`, to follow `text` and `next`. Returns how many.
size_t pt_drafter_propose(const pt_drafter *drafter, pt_tokens text, pt_token next, size_t most,
                          pt_token draft[PT_MAX_DRAFT]);

void pt_drafter_time_pass(pt_drafter *drafter, size_t drafted, double seconds);
