// Tuned settings on their way into and out of the database, and what of them holds today.
#pragma once

#include "store/tuned.h"
#include "tune/setup.h"

// Puts what is still valid of `tuned` in the setup's config, which must be the default, and says
// what is not.
void pt_applied_adapt(pt_setup *setup, const pt_tuned *tuned, pt_tuned_match match);

// Looks up the setup's model, and adapts what it finds.
bool pt_applied_load(pt_setup *setup, pt_error *error);

bool pt_applied_save(const pt_setup *setup, const pt_database *database, const char *goal,
                     const pt_tuned *tuned, pt_error *error);

// The history of the model called `name`, or of all for NULL, after undoing a tune if `undo` is
// set. See pt_tuned_history.
json_t *pt_applied_history(const char *name, bool undo, const pt_progress *progress,
                           pt_error *error);
