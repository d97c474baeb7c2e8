#include "support/scratch.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/check.h"

int make_scratch(void **state) {
    *state = strdup("scratch-XXXXXX");
    return *state && mkdtemp(*state) ? 0 : -1;
}

pt_path scratch_path(void **state, const char *name) {
    pt_path path;
    pt_error error;
    assert_succeeded(pt_path_format(&path, &error, "%s/%s", (char *)*state, name), &error);
    return path;
}

static size_t visit_files(void **state, bool remove_them) {
    DIR *folder = opendir(*state);
    if (!folder)
        return SIZE_MAX;
    size_t count = 0;
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        count++;
        if (remove_them)
            unlink(scratch_path(state, entry->d_name).text);
    }
    closedir(folder);
    return count;
}

size_t count_scratch_files(void **state) {
    return visit_files(state, false);
}

int remove_scratch(void **state) {
    visit_files(state, true);
    int status = rmdir(*state);
    free(*state);
    return status;
}
