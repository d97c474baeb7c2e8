#include "store/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "store/folders.h"

#define THIS_MACHINE "measuring"

static bool open_lock(pt_measuring_lock *lock, const char *name, pt_error *error) {
    pt_folders folders;
    pt_path path;
    lock->descriptor = -1;
    if (!pt_folders_find(&folders, error) || !pt_make_folders(folders.data.text, error) ||
        !pt_path_format(&path, error, "%s/%s.lock", folders.data.text, name))
        return false;
    lock->descriptor = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return lock->descriptor >= 0 || PT_FAIL_ERRNO(error, "cannot open %s", path.text);
}

static bool wait_for_turn(pt_measuring_lock *lock, int kind, const char *task,
                          const pt_progress *progress, pt_error *error) {
    while (flock(lock->descriptor, kind | LOCK_NB) != 0) {
        if (errno == EWOULDBLOCK ? !pt_progress_report(progress, task, 0, error)
                                 : !PT_FAIL_ERRNO(error, "cannot take the measuring lock")) {
            pt_measuring_lock_release(lock);
            return false;
        }
        usleep(100000);
    }
    return true;
}

bool pt_measuring_lock_take_named(pt_measuring_lock *lock, const char *name,
                                  const pt_progress *progress, pt_error *error) {
    return open_lock(lock, name, error) &&
           wait_for_turn(lock, LOCK_EX, "waiting for another palmtune to finish", progress, error);
}

bool pt_measuring_lock_take(pt_measuring_lock *lock, const pt_progress *progress, pt_error *error) {
    return pt_measuring_lock_take_named(lock, THIS_MACHINE, progress, error);
}

bool pt_measuring_lock_share(pt_measuring_lock *lock, const pt_progress *progress,
                             pt_error *error) {
    return !open_lock(lock, THIS_MACHINE, &(pt_error){0}) ||
           wait_for_turn(lock, LOCK_SH, "waiting for a measurement to finish", progress, error);
}

void pt_measuring_lock_release(pt_measuring_lock *lock) {
    if (lock->descriptor >= 0)
        close(lock->descriptor);
    lock->descriptor = -1;
}
