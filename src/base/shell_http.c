#include "base/shell_http.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/shell.h"

enum { PIECE_BYTES = 1 << 16, POLL_MICROSECONDS = 100000 };

typedef struct place {
    char *url;        // Free it with curl_free.
    char origin[320]; // Its scheme, host and port.
} place;

typedef struct transfer {
    const pt_http_request *request;
    pt_shell_wait wait;
    pt_error *error;
    CURLU *parsed;
    place place;
    const char *bearer; // NULL from the first redirect to another origin on.
    json_int_t fetch;   // The shell's connection, or 0.
    json_t *answer;     // To that fetch.
    pt_http_head head;
    uint64_t delivered;
} transfer;

static bool is_secure(const place *where) {
    return strncmp(where->origin, "https ", strlen("https ")) == 0;
}

// `link` may be relative to the place before it. No message shows it, since it can hold a secret.
static bool move_to(transfer *work, const char *link) {
    static const CURLUPart parts[] = {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT};
    place next = {0};
    CURLUcode code = curl_url_set(work->parsed, CURLUPART_URL, link, CURLU_NON_SUPPORT_SCHEME);
    for (size_t i = 0; code == CURLUE_OK && i < PT_COUNT(parts); i++) {
        char *part = NULL;
        curl_url_get(work->parsed, parts[i], &part, CURLU_DEFAULT_PORT);
        size_t used = strlen(next.origin);
        if ((size_t)snprintf(next.origin + used, sizeof next.origin - used, "%s ",
                             part ? part : "") >= sizeof next.origin - used)
            code = CURLUE_BAD_HOSTNAME;
        curl_free(part);
    }
    if (code != CURLUE_OK)
        return PT_FAIL(work->error, "the link cannot be used: %s", curl_url_strerror(code));
    if (is_secure(&work->place) && !is_secure(&next))
        return PT_FAIL(work->error, "the server redirects from https to something less safe");
    if (!is_secure(&next) && strncmp(next.origin, "http ", strlen("http ")) != 0)
        return PT_FAIL(work->error, "a link must start with http or https");
    if (work->place.url && strcasecmp(work->place.origin, next.origin) != 0)
        work->bearer = NULL;
    curl_free(work->place.url);
    curl_url_get(work->parsed, CURLUPART_URL, &next.url, 0);
    work->place = next;
    return next.url || PT_FAIL(work->error, "out of memory for a link");
}

static void close_fetch(transfer *work) {
    if (work->fetch)
        pt_shell_tell(json_pack("{ss sI}", "type", "close", "fetch", work->fetch));
    work->fetch = 0;
}

static json_t *list_headers(const transfer *work) {
    json_t *headers =
        json_pack("{ss ss}", "User-Agent", "palmtune/" PT_VERSION, "Accept-Encoding", "identity");
    if (work->bearer)
        json_object_set_new(headers, "Authorization", json_sprintf("Bearer %s", work->bearer));
    if (work->request->from)
        json_object_set_new(headers, "Range",
                            json_sprintf("bytes=%" PRIu64 "-", work->request->from));
    return headers;
}

static bool open_fetch(transfer *work) {
    static atomic_llong last_fetch;
    close_fetch(work);
    json_decref(work->answer);
    work->fetch = ++last_fetch;
    work->answer =
        pt_shell_ask(json_pack("{ss sI so so}", "type", "fetch", "fetch", work->fetch, "url",
                               pt_json_text(work->place.url), "headers", list_headers(work)),
                     work->wait, work->error);
    if (!work->answer)
        return false;
    pt_http_head *head = &work->head;
    *head = (pt_http_head){.status = lround(pt_json_number_at(work->answer, "status")),
                           .headers = json_object_get(work->answer, "headers")};
    const char *length = pt_http_header(head, "Content-Length");
    head->content_length = *length ? strtoll(length, NULL, 10) : -1;
    head->content_type = pt_http_header(head, "Content-Type");
    head->content_range = pt_http_header(head, "Content-Range");
    return true;
}

static bool reach_last_answer(transfer *work) {
    const char *link = work->request->url;
    for (int redirects = 0; redirects <= PT_HTTP_MAX_REDIRECTS; redirects++) {
        if (!move_to(work, link) || !open_fetch(work))
            return false;
        link = pt_http_header(&work->head, "Location");
        if (work->head.status / 100 != 3 || !*link)
            return true;
    }
    return PT_FAIL(work->error, "the server redirects more than %d times", PT_HTTP_MAX_REDIRECTS);
}

static bool deliver(transfer *work, pt_span bytes) {
    const pt_http_request *request = work->request;
    work->delivered += bytes.size;
    return (!request->on_body ||
            request->on_body(request->context, &work->head, bytes, work->error)) &&
           pt_progress_report(work->wait.progress, "waiting for an answer", 0, work->error);
}

static bool stream_body(transfer *work) {
    bool ok = true;
    for (bool more = true; ok && more;) {
        pt_buffer piece = {0};
        pt_shell_wait wait = work->wait;
        wait.bytes = &piece;
        json_t *answer = pt_shell_ask(json_pack("{ss sI}", "type", "read", "fetch", work->fetch),
                                      wait, work->error);
        more = piece.size > 0;
        ok = answer && ((!more && work->delivered) || deliver(work, pt_buffer_span(&piece)));
        json_decref(answer);
        pt_buffer_free(&piece);
    }
    return ok && (work->head.content_length <= (int64_t)work->delivered ||
                  PT_FAIL(work->error, "the connection closed before the end"));
}

// With `starts`, the shell gives the link to DownloadManager unless that has the file already.
static json_t *ask_for_download(const transfer *work, bool starts) {
    const pt_http_handover *file = &work->request->handover;
    return pt_shell_ask(json_pack("{ss ss so ss*}", "type", "download", "key", file->key, "title",
                                  pt_json_text(file->title), "url",
                                  starts ? work->place.url : NULL),
                        work->wait, work->error);
}

// DownloadManager gives the file its full size at once, so only its count says what has come.
static bool deliver_arrived(transfer *work, const json_t *state, uint64_t first) {
    size_t arrived = 0;
    pt_json_index(json_object_get(state, "bytes"), (size_t)1 << 53, &arrived);
    if (arrived <= first + work->delivered)
        return true;
    int file = open(pt_json_span_at(state, "path").data, O_RDONLY | O_CLOEXEC);
    bool ok = file >= 0 || PT_FAIL_ERRNO(work->error, "cannot open Android's download");
    for (uint64_t at; ok && (at = first + work->delivered) < arrived;) {
        char piece[PIECE_BYTES];
        ssize_t size = pread(file, piece, pt_min(sizeof piece, arrived - at), (off_t)at);
        ok = size > 0 ? deliver(work, (pt_span){piece, (size_t)size})
                      : PT_FAIL(work->error, "cannot read Android's download");
    }
    if (file >= 0)
        close(file);
    return ok;
}

static bool follow_download(transfer *work) {
    uint64_t first = work->head.status == 206 ? work->request->from : 0;
    double moved = pt_now();
    while (pt_now() - moved < work->wait.seconds) {
        uint64_t before = work->delivered;
        json_t *state = ask_for_download(work, false);
        bool ok = state && deliver_arrived(work, state, first);
        bool is_done = json_is_true(json_object_get(state, "done"));
        json_decref(state);
        if (!ok || is_done)
            return ok && (work->delivered || PT_FAIL(work->error, "Android's download is empty"));
        moved = work->delivered > before ? pt_now() : moved;
        usleep(POLL_MICROSECONDS);
    }
    return PT_FAIL(work->error, "Android's download stands still");
}

// DownloadManager would keep a token in its database and send it after any redirect, and it cannot
// start in the middle of a file.
static bool hand_over(transfer *work) {
    long status = work->head.status;
    if (!work->request->handover.key || work->bearer || (status != 200 && status != 206))
        return false;
    json_t *state = ask_for_download(work, status == 200);
    json_decref(state);
    return state || work->error->cancelled;
}

// Where DownloadManager brings nothing, as when it is turned off, the shell's own connection does.
static bool receive_body(transfer *work) {
    if (!hand_over(work))
        return stream_body(work);
    close_fetch(work);
    bool received = !work->error->cancelled && follow_download(work);
    pt_shell_tell(json_pack("{ss ss}", "type", "forget", "key", work->request->handover.key));
    return received ||
           (!work->delivered && !work->error->cancelled && open_fetch(work) && stream_body(work));
}

bool pt_shell_http_send(const pt_http_request *request, const pt_progress *progress, long *status,
                        pt_error *error) {
    double patience = request->stall_seconds > 0 ? request->stall_seconds : INFINITY;
    transfer work = {.request = request,
                     .wait = {.seconds = patience, .progress = progress},
                     .error = error,
                     .parsed = curl_url(),
                     .bearer = request->bearer};
    bool sent = (work.parsed || PT_FAIL(error, "out of memory for a link")) &&
                reach_last_answer(&work) && receive_body(&work);
    close_fetch(&work);
    json_decref(work.answer);
    curl_free(work.place.url);
    curl_url_cleanup(work.parsed);
    *status = work.head.status;
    return sent;
}
