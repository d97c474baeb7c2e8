#include "engine/native/weight_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <xxhash.h>

#define SUFFIX ".packed"

bool pt_weight_cache_path(const char *folder, const char *model_path, pt_path *path,
                          pt_error *error) {
    pt_path real;
    if (!realpath(model_path, real.text))
        return PT_FAIL_ERRNO(error, "cannot resolve %s", model_path);
    uint64_t hash = XXH3_64bits(real.text, strlen(real.text));
    return pt_path_format(path, error, "%s/%016" PRIx64 SUFFIX, folder, hash);
}

typedef struct survey {
    uint64_t total;
    struct timespec oldest_use;
    pt_path oldest;
} survey;

static bool is_earlier(struct timespec a, struct timespec b) {
    return a.tv_sec != b.tv_sec ? a.tv_sec < b.tv_sec : a.tv_nsec < b.tv_nsec;
}

static survey survey_folder(const char *folder) {
    survey result = {0};
    DIR *entries = opendir(folder);
    if (!entries)
        return result;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        pt_path path;
        pt_error ignored;
        struct stat status;
        if (fnmatch("*" SUFFIX, entry->d_name, 0) != 0 ||
            !pt_path_format(&path, &ignored, "%s/%s", folder, entry->d_name) ||
            stat(path.text, &status) != 0)
            continue;
        result.total += (uint64_t)status.st_size;
        if (!result.oldest.text[0] || is_earlier(status.st_mtim, result.oldest_use)) {
            result.oldest_use = status.st_mtim;
            result.oldest = path;
        }
    }
    closedir(entries);
    return result;
}

void pt_weight_cache_note_use(const char *folder, const char *path) {
    utimensat(AT_FDCWD, path, NULL, 0);
    pt_remove_abandoned_drafts(folder, SUFFIX);
}

bool pt_weight_cache_make_room(const char *folder, uint64_t size, pt_cache_limits limits) {
    pt_remove_abandoned_drafts(folder, SUFFIX);
    pt_error ignored;
    struct statvfs disk;
    if (!pt_make_folders(folder, &ignored) || statvfs(folder, &disk) != 0)
        return false;
    survey found = survey_folder(folder);
    uint64_t available = (uint64_t)disk.f_bavail * disk.f_frsize + found.total;
    if (available < size + limits.reserve)
        return false;
    while (found.total &&
           (found.total + size > limits.total || found.total + size + limits.reserve > available)) {
        if (unlink(found.oldest.text) != 0)
            return false;
        found = survey_folder(folder);
    }
    return true;
}
