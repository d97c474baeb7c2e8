// SQL whose parameters come from a JSON object, and whose rows become JSON objects.
#pragma once

#include "base/json.h"
#include "store/database.h"

// A parameter such as :title is that member of `values`, or NULL if there is none; an object or a
// list is bound as its text. A row has a member for each column that is not NULL, and a column
// declared as JSON TEXT is parsed. The caller releases the list.
json_t *pt_rows_select(const pt_database *database, const char *sql, const json_t *values,
                       pt_error *error);

// The same for a statement whose rows do not matter.
bool pt_rows_change(const pt_database *database, const char *sql, const json_t *values,
                    pt_error *error);

// Ends the transaction, if one has begun: with a commit if its work `succeeded`, else a rollback.
bool pt_rows_finish(const pt_database *database, bool succeeded, pt_error *error);
