// Keeps a reply within a GBNF grammar, by ruling out tokens before each is sampled.
#pragma once

#include "text/tokenizer.h"

// A vocabulary arranged for matching. Make it once a model; the tokenizer must outlive it.
typedef struct pt_token_tree pt_token_tree;

pt_token_tree *pt_token_tree_create(const pt_tokenizer *tokenizer, pt_error *error);
void pt_token_tree_free(pt_token_tree *tree);

typedef struct pt_constraint pt_constraint;

// A grammar that is wrong or past a limit fails with PT_CAUSE_REQUEST. The tree must outlive the
// constraint.
pt_constraint *pt_constraint_create(const pt_token_tree *tree, pt_span grammar, pt_error *error);
void pt_constraint_free(pt_constraint *constraint);

// Sets to -INFINITY the logit of each token that cannot come next. A token that ends the text can
// come only when the grammar is complete, and no other control token ever can.
bool pt_constraint_mask(pt_constraint *constraint, float *logits, pt_error *error);

// Moves past a token that the mask left.
bool pt_constraint_accept(pt_constraint *constraint, pt_token token, pt_error *error);
