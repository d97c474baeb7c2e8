// The chats, results, tunes and settings as one SQLite file. It holds nothing that gives access to
// the server or makes palmtune run a program or call an address.
#pragma once

#include "base/buffer.h"
#include "store/database.h"

enum { PT_MAX_BACKUP_BYTES = 512 << 20 };

bool pt_backup_make(const pt_database *database, pt_buffer *file, pt_error *error);

typedef struct pt_restored {
    size_t chats;
    size_t results;
} pt_restored;

// Adds what is missing, and takes the backup's settings, all in one transaction.
bool pt_backup_restore(const pt_database *database, pt_span file, pt_restored *restored,
                       pt_error *error);
