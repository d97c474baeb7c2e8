#include "base/cache_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/statvfs.h>
#include <unistd.h>

void pt_cache_folder_visit(pt_cache_folder folder, pt_cache_visitor *visit, void *context) {
    char pattern[NAME_MAX];
    snprintf(pattern, sizeof pattern, "*%s", folder.suffix);
    DIR *entries = opendir(folder.path);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        pt_path path;
        pt_error ignored;
        struct stat status;
        if (fnmatch(pattern, entry->d_name, 0) == 0 &&
            pt_path_format(&path, &ignored, "%s/%s", folder.path, entry->d_name) &&
            stat(path.text, &status) == 0)
            visit(context, &path, &status);
    }
    closedir(entries);
}

typedef struct survey {
    uint64_t total;
    size_t files;
    struct timespec oldest_use;
    pt_path oldest;
} survey;

static void add_to_survey(void *context, const pt_path *path, const struct stat *status) {
    survey *found = context;
    found->total += (uint64_t)status->st_size;
    if (found->files++ == 0 || pt_is_earlier(status->st_mtim, found->oldest_use)) {
        found->oldest_use = status->st_mtim;
        found->oldest = *path;
    }
}

static survey survey_folder(pt_cache_folder folder) {
    survey found = {0};
    pt_cache_folder_visit(folder, add_to_survey, &found);
    return found;
}

void pt_cache_folder_note_use(pt_cache_folder folder, const char *path) {
    utimensat(AT_FDCWD, path, NULL, 0);
    pt_remove_abandoned_drafts(folder.path, folder.suffix);
}

bool pt_cache_folder_make_room(pt_cache_folder folder, uint64_t size) {
    pt_remove_abandoned_drafts(folder.path, folder.suffix);
    pt_error ignored;
    struct statvfs disk;
    if (!pt_make_folders(folder.path, &ignored) || statvfs(folder.path, &disk) != 0)
        return false;
    survey found = survey_folder(folder);
    uint64_t available = (uint64_t)disk.f_bavail * disk.f_frsize + found.total;
    if (available < size + folder.reserve)
        return false;
    while (found.files && (found.files >= folder.files || found.total + size > folder.total ||
                           found.total + size + folder.reserve > available)) {
        if (unlink(found.oldest.text) != 0)
            return false;
        found = survey_folder(folder);
    }
    return true;
}
