// Reading files by mapping them, and writing them atomically.
#pragma once

#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/span.h"

typedef struct pt_path {
    char text[PATH_MAX];
} pt_path;

PT_PRINTF(3) bool pt_path_format(pt_path *path, pt_error *error, const char *format, ...);

// What follows the last slash, or all of a path that has none.
const char *pt_last_part(const char *path);

// Like mkdir -p; new folders are private to the user.
bool pt_make_folders(const char *path, pt_error *error);

// Like rm -r; it follows no link.
bool pt_remove_folder(const char *path);

typedef struct pt_mapping {
    const uint8_t *data; // NULL for an empty file.
    size_t size;
    struct stat status;
} pt_mapping;

static inline bool pt_is_earlier(struct timespec a, struct timespec b) {
    return a.tv_sec != b.tv_sec ? a.tv_sec < b.tv_sec : a.tv_nsec < b.tv_nsec;
}

// Maps a regular file, read-only.
bool pt_map_file(pt_mapping *mapping, const char *path, pt_error *error);
void pt_unmap_file(pt_mapping *mapping);

// Gives up the whole pages within a part of a mapped file. Reading them again brings them back.
void pt_release_mapped(const uint8_t *data, size_t size);

// `fraction` is how much of the file came before the piece.
typedef bool pt_piece_visitor(void *context, pt_span piece, double fraction, pt_error *error);

// Goes through a file of any size in little memory, until a visit fails.
bool pt_visit_file(const char *path, pt_piece_visitor *visit, void *context, pt_error *error);

// Reads anything readable, pipes and /proc included. The result ends in an extra NUL; free it.
char *pt_read_file(const char *path, size_t limit, size_t *size, pt_error *error);

// Drops a byte order mark from what pt_read_file gave, and ends each line with LF, not CRLF or CR.
// Returns the new size.
size_t pt_tidy_text(char *text, size_t size);

// A file that appears at its path whole or not at all.
typedef struct pt_new_file {
    FILE *stream;
    pt_path path;
    pt_path draft; // The path followed by ".PID.part".
} pt_new_file;

bool pt_new_file_open(pt_new_file *file, const char *path, pt_error *error);
bool pt_new_file_write(pt_new_file *file, const void *data, size_t size, pt_error *error);

// Syncs the file and moves it into place. On failure the draft is removed.
bool pt_new_file_commit(pt_new_file *file, pt_error *error);

// The same with no wait for the disk, for a file that has a checksum and can be made again.
bool pt_new_file_commit_unsynced(pt_new_file *file, pt_error *error);

// Removes the draft. Does nothing after a commit or a failed open.
void pt_new_file_discard(pt_new_file *file);

// Removes the drafts in a folder whose writers have died, for paths that end in `suffix`.
void pt_remove_abandoned_drafts(const char *folder, const char *suffix);
