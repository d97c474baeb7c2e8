// A folder of a test's own under the current one: cmocka's setup and teardown for it.
#pragma once

#include "base/file.h"

// *state is the folder's path.
int make_scratch(void **state);
int remove_scratch(void **state);

#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, make_scratch, remove_scratch)

pt_path scratch_path(void **state, const char *name);
size_t count_scratch_files(void **state);

// Makes the folders that `name` needs, and replaces the file at once.
void put_scratch_file(void **state, const char *name, const char *text);
