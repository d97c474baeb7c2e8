#include "store/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "store/folders.h"

static bool wait_for_turn(int descriptor, const char *path, const pt_progress *progress,
                          pt_error *error) {
    while (flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return PT_FAIL_ERRNO(error, "cannot lock %s", path);
        if (!pt_progress_report(progress, "waiting for another measurement", 0, error))
            return false;
        usleep(100000);
    }
    return true;
}

bool pt_measuring_lock_take(pt_measuring_lock *lock, const pt_progress *progress, pt_error *error) {
    pt_folders folders;
    pt_path path;
    if (!pt_folders_find(&folders, error) || !pt_make_folders(folders.data.text, error) ||
        !pt_path_format(&path, error, "%s/measuring.lock", folders.data.text))
        return false;
    lock->descriptor = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock->descriptor < 0)
        return PT_FAIL_ERRNO(error, "cannot open %s", path.text);
    if (wait_for_turn(lock->descriptor, path.text, progress, error))
        return true;
    pt_measuring_lock_release(lock);
    return false;
}

void pt_measuring_lock_release(pt_measuring_lock *lock) {
    close(lock->descriptor);
    lock->descriptor = -1;
}
