#include "base/http.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/numbers.h"
#include "base/shell.h"
#include "base/shell_http.h"

enum { POLL_MILLISECONDS = 25, MAX_COLLECTED_MB = 64, PIECE_BYTES = 1 << 18 };

// Only Android's own C library knows how Android resolves names and where it keeps certificates.
#ifdef __BIONIC__
enum { KNOWS_ANDROID = true };
#else
enum { KNOWS_ANDROID = false };
#endif

typedef struct transfer {
    const pt_http_request *request;
    CURL *easy;
    pt_http_head head; // Its status is 0 until the first piece.
    bool refused;      // By on_body, which has filled `error`.
    pt_error *error;
    char reason[CURL_ERROR_SIZE];
} transfer;

const char *pt_http_header(const pt_http_head *head, const char *name) {
    const char *key;
    const json_t *value;
    json_object_foreach(head->headers, key, value) {
        if (strcasecmp(key, name) == 0)
            return pt_json_span(value).data;
    }
    if (!head->transfer)
        return "";
    struct curl_header *header;
    return curl_easy_header(head->transfer, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK
               ? header->value
               : "";
}

static bool deliver(transfer *work, pt_span bytes) {
    pt_http_head *head = &work->head;
    if (!head->status) {
        curl_off_t length = -1;
        curl_easy_getinfo(work->easy, CURLINFO_RESPONSE_CODE, &head->status);
        curl_easy_getinfo(work->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
        head->transfer = work->easy;
        head->content_length = length;
        head->content_type = pt_http_header(head, "Content-Type");
        head->content_range = pt_http_header(head, "Content-Range");
    }
    const pt_http_request *request = work->request;
    work->refused =
        request->on_body && !request->on_body(request->context, head, bytes, work->error);
    return !work->refused;
}

static size_t receive(const char *data, size_t one, size_t size, void *work) {
    (void)one;
    return deliver(work, (pt_span){data, size}) ? size : CURL_WRITEFUNC_ERROR;
}

static void set_authorities(CURL *easy) {
    static const char *const on_android[] = {"/apex/com.android.conscrypt/cacerts",
                                             "/system/etc/security/cacerts"};
    const char *file = getenv("SSL_CERT_FILE");
    if (file && *file) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, file);
        return;
    }
    for (size_t i = 0; !KNOWS_ANDROID && i < PT_COUNT(on_android); i++) {
        if (stat(on_android[i], &(struct stat){0}) == 0) {
            curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
            curl_easy_setopt(easy, CURLOPT_CAPATH, on_android[i]);
            return;
        }
    }
}

static void set_route(CURL *easy, const pt_http_request *request) {
    bool secure = strncasecmp(request->url, "https:", strlen("https:")) == 0;
    curl_easy_setopt(easy, CURLOPT_URL, request->url);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_REDIR_PROTOCOLS_STR, secure ? "https" : "http,https");
    curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(easy, CURLOPT_MAXREDIRS, (long)PT_HTTP_MAX_REDIRECTS);
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    set_authorities(easy);
    if (request->socket_path)
        curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, request->socket_path);
    if (request->socket_path || request->no_proxy)
        curl_easy_setopt(easy, CURLOPT_PROXY, "");
    if (request->stall_seconds > 0) {
        long seconds = lround(ceil(request->stall_seconds));
        curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, seconds);
        curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
        curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, seconds);
    }
}

static void set_message(CURL *easy, const pt_http_request *request) {
    // An empty Expect saves the wait for "100 Continue".
    static struct curl_slist no_expect = {"Expect:", NULL};
    static struct curl_slist json_headers = {"Content-Type: application/json", &no_expect};
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "palmtune/" PT_VERSION);
    if (request->bearer) { // libcurl drops it when a redirect changes the host, port or scheme.
        curl_easy_setopt(easy, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(easy, CURLOPT_XOAUTH2_BEARER, request->bearer);
    }
    if (request->json.data) {
        curl_easy_setopt(easy, CURLOPT_HTTPHEADER, &json_headers);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->json.size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->json.data);
    }
    if (request->from) {
        char range[32];
        snprintf(range, sizeof range, "%" PRIu64 "-", request->from);
        curl_easy_setopt(easy, CURLOPT_RANGE, range);
    }
}

static bool explain(const transfer *work, CURLcode code) {
    const char *reason = *work->reason ? work->reason : curl_easy_strerror(code);
    if (code == CURLE_COULDNT_RESOLVE_HOST && !KNOWS_ANDROID &&
        access("/etc/resolv.conf", F_OK) != 0)
        return PT_FAIL(work->error,
                       "%s; without /etc/resolv.conf, as on Android, this build can look up no "
                       "name: download the file another way, then use 'palmtune import'",
                       reason);
    return PT_FAIL(work->error, "%s", reason);
}

// The multi interface, since the easy one looks for a cancel only once a second when no data comes.
static bool drive(transfer *work, CURLM *multi, const pt_progress *progress) {
    CURLMcode code = curl_multi_add_handle(multi, work->easy);
    for (int running = 1; code == CURLM_OK && running;) {
        if (!pt_progress_report(progress, "waiting for an answer", 0, work->error))
            return false;
        code = curl_multi_perform(multi, &running);
        if (code == CURLM_OK && running)
            code = curl_multi_poll(multi, NULL, 0, POLL_MILLISECONDS, NULL);
    }
    const CURLMsg *end = curl_multi_info_read(multi, &(int){0});
    if (work->refused)
        return false;
    if (!end)
        return PT_FAIL(work->error, "the request failed: %s", curl_multi_strerror(code));
    if (end->data.result != CURLE_OK)
        return explain(work, end->data.result);
    return work->head.status || deliver(work, pt_span_of(""));
}

static void start_curl(void) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

bool pt_http_send(const pt_http_request *request, const pt_progress *progress, long *status,
                  pt_error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_curl);
    if (pt_shell_is_open() && !request->socket_path)
        return pt_shell_http_send(request, progress, status, error);
    transfer work = {.request = request, .easy = curl_easy_init(), .error = error};
    CURLM *multi = curl_multi_init();
    bool sent = (work.easy && multi) || PT_FAIL(error, "libcurl cannot start");
    if (sent) {
        set_route(work.easy, request);
        set_message(work.easy, request);
        curl_easy_setopt(work.easy, CURLOPT_NOSIGNAL, 1L);
        curl_easy_setopt(work.easy, CURLOPT_BUFFERSIZE, (long)PIECE_BYTES);
        curl_easy_setopt(work.easy, CURLOPT_ERRORBUFFER, work.reason);
        curl_easy_setopt(work.easy, CURLOPT_WRITEFUNCTION, receive);
        curl_easy_setopt(work.easy, CURLOPT_WRITEDATA, &work);
        sent = drive(&work, multi, progress);
        curl_multi_remove_handle(multi, work.easy);
    }
    curl_easy_cleanup(work.easy);
    curl_multi_cleanup(multi);
    *status = work.head.status;
    return sent;
}

bool pt_http_collect(void *buffer, const pt_http_head *head, pt_span bytes, pt_error *error) {
    (void)head;
    pt_buffer *body = buffer;
    if (body->size + bytes.size > (size_t)MAX_COLLECTED_MB * 1000 * 1000)
        return PT_FAIL(error, "the answer is larger than the limit of %d MB", MAX_COLLECTED_MB);
    pt_buffer_add(body, bytes);
    return pt_buffer_check(body, error);
}
