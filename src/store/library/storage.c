#include "store/library/storage.h"

#include <dirent.h>
#include <sys/statvfs.h>

#include "base/numbers.h"
#include "store/folders.h"

// A phone whose disk is quite full cannot even save a conversation.
enum { SPARE_BYTES = 100 * 1000 * 1000 };

uint64_t pt_folder_bytes(const char *folder) {
    DIR *entries = opendir(folder);
    if (!entries)
        return 0;
    uint64_t bytes = 0;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        pt_path path;
        struct stat status;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
            pt_path_format(&path, &(pt_error){0}, "%s/%s", folder, entry->d_name) &&
            lstat(path.text, &status) == 0)
            bytes +=
                S_ISDIR(status.st_mode) ? pt_folder_bytes(path.text) : (uint64_t)status.st_size;
    }
    closedir(entries);
    return bytes;
}

// A path that is yet to be made is on the disk of the nearest folder above it.
static bool read_free_bytes(const char *path, uint64_t *bytes) {
    pt_path folder;
    struct statvfs disk;
    snprintf(folder.text, sizeof folder.text, "%s", path);
    while (statvfs(folder.text, &disk) != 0) {
        char *slash = strrchr(folder.text, '/');
        if (!slash)
            return false;
        *slash = '\0';
    }
    *bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    return true;
}

bool pt_check_room(const char *path, uint64_t bytes, pt_error *error) {
    uint64_t room;
    if (bytes == 0 || !read_free_bytes(path, &room) || (room > bytes && room - bytes > SPARE_BYTES))
        return true;
    return PT_REFUSE(error, PT_CAUSE_DISK_FULL,
                     "not enough storage: it needs %.0f MB and %.0f MB to spare, but %.0f MB are "
                     "free; 'palmtune models' shows what is in use",
                     (double)bytes / 1e6, SPARE_BYTES / 1e6, (double)room / 1e6);
}

json_t *pt_storage_report(pt_error *error) {
    pt_folders folders;
    if (!pt_folders_find(&folders, error))
        return NULL;
    uint64_t downloads = pt_folder_bytes(folders.downloads.text);
    const struct {
        const char *name;
        uint64_t bytes;
    } parts[] = {
        {"models", pt_max(pt_folder_bytes(folders.models.text), downloads) - downloads},
        {"downloads", downloads},
        {"packed", pt_folder_bytes(folders.packed.text)},
        {"stand_ins", pt_folder_bytes(folders.stand_ins.text)},
        {"states", pt_folder_bytes(folders.states.text)},
    };
    json_t *report = json_pack("{so}", "folder", pt_json_text(folders.models.text));
    uint64_t total = 0;
    for (size_t i = 0; i < PT_COUNT(parts); i++) {
        json_object_set_new(report, parts[i].name, pt_json_count(parts[i].bytes, true));
        total += parts[i].bytes;
    }
    uint64_t room = 0;
    bool known = read_free_bytes(folders.models.text, &room);
    json_object_set_new(report, "total", pt_json_count(total, true));
    json_object_set_new(report, "free", pt_json_count(room, known));
    return report;
}
