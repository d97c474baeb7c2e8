#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/numbers.h"

bool pt_path_format(pt_path *path, pt_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path->text, sizeof path->text, format, arguments);
    va_end(arguments);
    if (length < 0 || (size_t)length >= sizeof path->text)
        return PT_FAIL(error, "the path %.80s... is longer than %d bytes", path->text, PATH_MAX);
    return true;
}

const char *pt_last_part(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool pt_make_folders(const char *path, pt_error *error) {
    pt_path folder;
    if (!pt_path_format(&folder, error, "%s/", path))
        return false;
    for (char *slash = strchr(folder.text + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(folder.text, 0700) != 0 && errno != EEXIST)
            return PT_FAIL_ERRNO(error, "cannot create the folder %s", folder.text);
        *slash = '/';
    }
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

bool pt_remove_folder(const char *path) {
    return nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0;
}

static bool map_descriptor(pt_mapping *mapping, int descriptor, const char *path, pt_error *error) {
    if (fstat(descriptor, &mapping->status) != 0)
        return PT_FAIL_ERRNO(error, "cannot read %s", path);
    if (!S_ISREG(mapping->status.st_mode))
        return PT_FAIL(error, "%s is %s", path,
                       S_ISDIR(mapping->status.st_mode) ? "a folder, not a file"
                                                        : "not a regular file");
    size_t size = (size_t)mapping->status.st_size;
    void *data = size ? mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor, 0) : NULL;
    if (data == MAP_FAILED)
        return PT_FAIL_ERRNO(error, "cannot map %s", path);
    mapping->data = data;
    mapping->size = size;
    return true;
}

bool pt_map_file(pt_mapping *mapping, const char *path, pt_error *error) {
    *mapping = (pt_mapping){0};
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return PT_FAIL_ERRNO(error, "cannot open %s", path);
    bool mapped = map_descriptor(mapping, descriptor, path, error);
    close(descriptor);
    return mapped;
}

void pt_unmap_file(pt_mapping *mapping) {
    if (mapping->data)
        munmap((void *)mapping->data, mapping->size);
    *mapping = (pt_mapping){0};
}

void pt_release_mapped(const uint8_t *data, size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t skipped = -(uintptr_t)data % page;
    if (size >= skipped + page)
        madvise((void *)(data + skipped), (size - skipped) / page * page, MADV_DONTNEED);
}

bool pt_visit_file(const char *path, pt_piece_visitor *visit, void *context, pt_error *error) {
    enum { PIECE_BYTES = 1 << 20 };
    pt_mapping file;
    bool visited = pt_map_file(&file, path, error);
    for (size_t at = 0; visited && at < file.size; at += PIECE_BYTES) {
        pt_span piece = {(const char *)file.data + at, pt_min(PIECE_BYTES, file.size - at)};
        visited = visit(context, piece, (double)at / (double)file.size, error);
        pt_release_mapped(file.data + at, piece.size);
    }
    pt_unmap_file(&file);
    return visited;
}

static bool read_stream(FILE *stream, const char *path, size_t limit, char **text, size_t *size,
                        pt_error *error) {
    for (size_t capacity = 4096;; capacity *= 2) {
        char *larger = realloc(*text, capacity + 1);
        if (!larger)
            return PT_FAIL(error, "out of memory reading %s", path);
        *text = larger;
        *size += fread(*text + *size, 1, capacity - *size, stream);
        (*text)[*size] = '\0';
        if (ferror(stream))
            return PT_FAIL_ERRNO(error, "cannot read %s", path);
        if (*size > limit)
            return PT_FAIL(error, "%s is larger than the limit of %zu bytes", path, limit);
        if (feof(stream))
            return true;
    }
}

char *pt_read_file(const char *path, size_t limit, size_t *size, pt_error *error) {
    FILE *stream = fopen(path, "rbe");
    if (!stream) {
        pt_error_set_errno(error, "cannot open %s", path);
        return NULL;
    }
    char *text = NULL;
    *size = 0;
    if (!read_stream(stream, path, limit, &text, size, error)) {
        free(text);
        text = NULL;
    }
    fclose(stream);
    return text;
}

size_t pt_tidy_text(char *text, size_t size) {
    static const char mark[] = "\uFEFF";
    size_t kept = 0;
    for (size_t i = strncmp(text, mark, strlen(mark)) == 0 ? strlen(mark) : 0; i < size; i++)
        if (text[i] != '\r' || text[i + 1] != '\n')
            text[kept++] = (char)(text[i] == '\r' ? '\n' : text[i]);
    text[kept] = '\0';
    return kept;
}

bool pt_new_file_open(pt_new_file *file, const char *path, pt_error *error) {
    file->stream = NULL;
    if (!pt_path_format(&file->path, error, "%s", path) ||
        !pt_path_format(&file->draft, error, "%s.%d.part", path, (int)getpid()))
        return false;
    int descriptor = open(file->draft.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return PT_FAIL_ERRNO(error, "cannot create %s", path);
    // The lock marks the draft as live. Another thread or container can have the same name for it.
    bool taken = flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!taken && ftruncate(descriptor, 0) == 0)
        file->stream = fdopen(descriptor, "w+b");
    if (file->stream)
        return true;
    pt_error_set_errno(error, "cannot create %s", path);
    close(descriptor);
    return false;
}

static void remove_if_abandoned(int folder, const char *draft) {
    int descriptor = openat(folder, draft, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return;
    if (flock(descriptor, LOCK_EX | LOCK_NB) == 0)
        unlinkat(folder, draft, 0);
    close(descriptor);
}

void pt_remove_abandoned_drafts(const char *folder, const char *suffix) {
    char pattern[NAME_MAX];
    snprintf(pattern, sizeof pattern, "*%s.*.part", suffix);
    DIR *entries = opendir(folder);
    if (!entries)
        return;
    int descriptor = dirfd(entries);
    for (const struct dirent *entry; descriptor >= 0 && (entry = readdir(entries));)
        if (fnmatch(pattern, entry->d_name, 0) == 0)
            remove_if_abandoned(descriptor, entry->d_name);
    closedir(entries);
}

bool pt_new_file_write(pt_new_file *file, const void *data, size_t size, pt_error *error) {
    return fwrite(data, 1, size, file->stream) == size ||
           PT_FAIL_ERRNO(error, "cannot write %s", file->path.text);
}

static bool commit(pt_new_file *file, bool sync, pt_error *error) {
    if (fflush(file->stream) != 0 || (sync && fsync(fileno(file->stream)) != 0) ||
        rename(file->draft.text, file->path.text) != 0) {
        pt_error_set_errno(error, "cannot write %s", file->path.text);
        pt_new_file_discard(file);
        return false;
    }
    fclose(file->stream);
    file->stream = NULL;
    return true;
}

bool pt_new_file_commit(pt_new_file *file, pt_error *error) {
    return commit(file, true, error);
}

bool pt_new_file_commit_unsynced(pt_new_file *file, pt_error *error) {
    return commit(file, false, error);
}

void pt_new_file_discard(pt_new_file *file) {
    if (!file->stream)
        return;
    fclose(file->stream);
    unlink(file->draft.text);
    file->stream = NULL;
}
