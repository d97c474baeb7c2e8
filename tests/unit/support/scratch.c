#include "support/scratch.h"

#include <dirent.h>
#include <libgen.h>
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

size_t count_scratch_files(void **state) {
    DIR *folder = opendir(*state);
    if (!folder)
        return SIZE_MAX;
    size_t count = 0;
    for (struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

void put_scratch_file(void **state, const char *name, const char *text) {
    pt_path folder = scratch_path(state, name);
    pt_new_file file;
    pt_error error;
    assert_succeeded(pt_make_folders(dirname(folder.text), &error) &&
                         pt_new_file_open(&file, scratch_path(state, name).text, &error) &&
                         pt_new_file_write(&file, text, strlen(text), &error) &&
                         pt_new_file_commit(&file, &error),
                     &error);
}

int remove_scratch(void **state) {
    bool removed = pt_remove_folder(*state);
    free(*state);
    return removed ? 0 : -1;
}
