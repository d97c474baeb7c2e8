#include "store/library/download.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/numbers.h"
#include "store/library/remote.h"
#include "store/library/storage.h"

enum { LEAST_HANDED_OVER_BYTES = 1000000 };

// What the next try does after one has failed.
typedef enum next_try { GIVE_UP, RESUME, START_OVER } next_try;

typedef struct job {
    const pt_download *wanted;
    const pt_progress *progress;
    int file;
    pt_path label_path;
    char label[PT_SHA256_DIGITS + 1]; // Of the file whose start we have; empty if it has none.
    pt_hasher hasher;
    uint64_t size; // 0 while unknown.
    uint64_t have;
    uint64_t asked_from; // These three are of the try that is under way.
    double began;
    bool accepted;
    bool ever_answered;
    next_try next;
} job;

#define FAIL_THEN(work, next_, ...) ((work)->next = (next_), PT_FAIL(__VA_ARGS__))

// The bytes go before their label does, so that no moment has them under another file's.
static bool start_over(job *work, const char *label, pt_error *error) {
    work->have = work->asked_from = 0;
    snprintf(work->label, sizeof work->label, "%s", label);
    if (ftruncate(work->file, 0) != 0)
        return PT_FAIL_ERRNO(error, "cannot write %s", work->wanted->path);
    pt_new_file file;
    bool saved = pt_new_file_open(&file, work->label_path.text, error) &&
                 pt_new_file_write(&file, label, strlen(label), error) &&
                 pt_new_file_commit(&file, error);
    pt_new_file_discard(&file);
    return saved && pt_hasher_start(&work->hasher, work->wanted->checksum, work->size, error);
}

static bool take_up(job *work, pt_error *error) {
    const pt_download *wanted = work->wanted;
    size_t length;
    char *label = pt_read_file(work->label_path.text, PT_SHA256_DIGITS, &length, &(pt_error){0});
    snprintf(work->label, sizeof work->label, "%s", label ? label : "");
    free(label);
    work->have = (uint64_t)lseek(work->file, 0, SEEK_END);
    if (!work->label[0] || (wanted->size && work->have > wanted->size) ||
        (wanted->checksum.text[0] && strcmp(work->label, wanted->checksum.text) != 0))
        return start_over(work, "", error);
    return pt_hasher_start(&work->hasher, wanted->checksum, wanted->size, error) &&
           pt_hasher_add_file(&work->hasher, wanted->path, work->progress, error);
}

// The checksum, else a hash of all that the server says of this version of the file. A weak ETag
// promises nothing about bytes.
static pt_checksum label_of(const job *work, const pt_http_head *head) {
    pt_checksum label = work->wanted->checksum;
    const char *version = pt_http_header(head, "ETag");
    if (*version != '"')
        version = pt_http_header(head, "Last-Modified");
    const char *url = work->wanted->url;
    if (!label.text[0] && *version)
        snprintf(label.text, sizeof label.text, "%016" PRIx64 "%016" PRIx64,
                 XXH3_64bits(url, strlen(url)),
                 XXH3_64bits_withSeed(version, strlen(version), work->size));
    return label;
}

// From "bytes FIRST-LAST/SIZE". A size of "*" gives 0.
static bool read_range(const char *range, uint64_t *first, uint64_t *size) {
    const char *slash = strchr(range, '/');
    if (strncasecmp(range, "bytes ", strlen("bytes ")) != 0 || !slash)
        return false;
    *first = strtoull(range + strlen("bytes "), NULL, 10);
    *size = strtoull(slash + 1, NULL, 10);
    return true;
}

// The magic counts for more than the type, which servers often get wrong.
static bool check_start(const pt_download *wanted, const pt_http_head *head, pt_span start,
                        pt_error *error) {
    const char *magic = wanted->magic;
    bool is_page = strcasestr(head->content_type, "html");
    if (start.size == 0 && (magic || wanted->size))
        return PT_FAIL(error, "the server sent an empty file");
    if (magic ? memcmp(start.data, magic, pt_min(start.size, strlen(magic))) == 0 : !is_page)
        return true;
    return is_page ? PT_FAIL(error, "the server sent a web page, not the file")
                   : PT_FAIL(error, "the server sent something that is not a %s file", magic);
}

// Nothing that we have is touched until the answer looks like the file.
static bool accept_answer(job *work, const pt_http_head *head, pt_span start, pt_error *error) {
    const pt_download *wanted = work->wanted;
    bool is_part = head->status == 206;
    if (head->status == 416 && work->have)
        return FAIL_THEN(work, START_OVER, error, "the server refused to resume");
    if (head->status != 200 && !is_part) {
        pt_remote_refusal(head, wanted->token, error);
        work->next = error->cause == PT_CAUSE_BUSY ? RESUME : GIVE_UP;
        return false;
    }
    uint64_t first = 0;
    uint64_t size = head->content_length > 0 ? (uint64_t)head->content_length : 0;
    if (is_part && (!read_range(head->content_range, &first, &size) || first != work->have))
        return FAIL_THEN(work, START_OVER, error, "the server sent the wrong range of bytes");
    if (first == 0 && !check_start(wanted, head, start, error))
        return false;
    if (wanted->size && size && size != wanted->size)
        return PT_FAIL(error, "the server offers %" PRIu64 " bytes, but lists %" PRIu64, size,
                       wanted->size);
    work->size = wanted->size ? wanted->size : size;
    pt_checksum label = label_of(work, head);
    if (first && (!label.text[0] || strcmp(label.text, work->label) != 0))
        return FAIL_THEN(work, START_OVER, error, "the file has changed on the server");
    return (first || start_over(work, label.text, error)) &&
           pt_check_room(wanted->path, pt_max(work->size, first) - first, error);
}

static bool append(job *work, pt_span bytes, pt_error *error) {
    if (work->size && work->have + bytes.size > work->size)
        return FAIL_THEN(work, START_OVER, error, "the server sent more than its %" PRIu64 " bytes",
                         work->size);
    pt_hasher_add(&work->hasher, bytes);
    for (size_t done = 0; done < bytes.size;) {
        ssize_t written = write(work->file, bytes.data + done, bytes.size - done);
        if (written < 0)
            return PT_FAIL_ERRNO(error, "cannot write %s", work->wanted->path);
        done += (size_t)written;
    }
    work->have += bytes.size;
    return true;
}

static bool receive(void *context, const pt_http_head *head, pt_span bytes, pt_error *error) {
    job *work = context;
    work->next = GIVE_UP;
    work->ever_answered = true;
    work->accepted = work->accepted || accept_answer(work, head, bytes, error);
    if (!work->accepted || !append(work, bytes, error))
        return false;
    work->next = RESUME; // If the connection breaks.
    return true;
}

static bool report(void *context, const char *waiting, double unknown) {
    const job *work = context;
    double megabytes = (double)work->have / 1e6;
    double rate = (megabytes - (double)work->asked_from / 1e6) / (pt_now() - work->began);
    char task[NAME_MAX + 64];
    snprintf(task, sizeof task, "%.0f MB of %s, at %.1f MB/s", megabytes, work->wanted->name, rate);
    return pt_progress_report(work->progress, work->accepted ? task : waiting,
                              work->size ? (double)work->have / (double)work->size : unknown,
                              &(pt_error){0});
}

// Android's copy is kept until ours is whole, and in a folder that older systems share with other
// apps. So there must be room for both, and a checksum.
static pt_http_handover allow_handover(const job *work) {
    const pt_download *wanted = work->wanted;
    bool is_allowed = wanted->checksum.text[0] && wanted->size >= LEAST_HANDED_OVER_BYTES &&
                      (work->have || pt_check_room(wanted->path, 2 * wanted->size, &(pt_error){0}));
    return (pt_http_handover){is_allowed ? wanted->checksum.text : NULL, wanted->name};
}

static bool try_once(job *work, pt_error *error) {
    work->asked_from = work->have;
    work->began = pt_now();
    work->accepted = false;
    work->next = work->ever_answered ? RESUME : GIVE_UP; // Being offline is told at once.
    pt_http_request request = {.url = work->wanted->url,
                               .bearer = work->wanted->token,
                               .from = work->have,
                               .stall_seconds = PT_STALL_SECONDS,
                               .handover = allow_handover(work),
                               .on_body = receive,
                               .context = work};
    bool is_whole = work->size && work->have == work->size;
    if (!is_whole && !pt_http_send(&request, &(pt_progress){report, work}, &(long){0}, error))
        return false;
    if (work->have < work->size)
        return PT_FAIL(error, "the server sent only %" PRIu64 " of %" PRIu64 " bytes", work->have,
                       work->size);
    work->next = GIVE_UP;
    if (pt_hasher_matches(&work->hasher))
        return fsync(work->file) == 0 ||
               PT_FAIL_ERRNO(error, "cannot write %s", work->wanted->path);
    // Only bytes from an earlier try leave hope that another will differ.
    next_try next = work->asked_from ? RESUME : GIVE_UP;
    return start_over(work, "", error) &&
           FAIL_THEN(work, next, error, "it does not have the checksum %s, and was discarded",
                     work->wanted->checksum.text);
}

// A try that gets further than any before it does not count as a failure.
static bool persist(job *work, pt_error *error) {
    uint64_t furthest = work->have;
    for (unsigned failures = 0; !try_once(work, error);) {
        failures = work->next == RESUME && work->have > furthest ? 0 : failures + 1;
        furthest = pt_max(furthest, work->have);
        if (error->cancelled || work->next == GIVE_UP ||
            (work->next == START_OVER && !start_over(work, "", error)) ||
            !pt_remote_wait(failures, &(pt_progress){report, work}, error))
            return false;
    }
    return true;
}

static bool find_label_path(pt_path *label_path, const char *path, pt_error *error) {
    return pt_path_format(label_path, error, "%s.id", path);
}

void pt_download_forget(const char *path) {
    pt_path label_path;
    unlink(path);
    if (find_label_path(&label_path, path, &(pt_error){0}))
        unlink(label_path.text);
}

bool pt_download_run(const pt_download *download, const pt_progress *progress, pt_error *error) {
    job work = {.wanted = download, .progress = progress, .size = download->size};
    if (!find_label_path(&work.label_path, download->path, error))
        return false;
    work.file = open(download->path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (work.file < 0)
        return PT_FAIL_ERRNO(error, "cannot create %s", download->path);
    bool done = take_up(&work, error) && persist(&work, error);
    if (!done && work.have == 0)
        pt_download_forget(download->path);
    if (!done && !error->cancelled)
        pt_error_prefix(error, "%s", download->name);
    pt_hasher_free(&work.hasher);
    close(work.file);
    return done;
}
