#include "store/library/hub.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "store/library/remote.h"

enum { MAX_PAGES = 200 }; // Of a thousand entries each.

static pt_span trimmed(const char *text) {
    return pt_span_trim(pt_span_of(text ? text : ""));
}

bool pt_hub_init(pt_hub *hub, const char *token, pt_error *error) {
    pt_span secret = trimmed(token ? token : getenv("HF_TOKEN"));
    bool plain = secret.size < sizeof hub->token;
    for (size_t i = 0; i < secret.size; i++)
        plain = plain && isgraph((unsigned char)secret.data[i]);
    if (!plain)
        return PT_REFUSE(error, PT_CAUSE_REQUEST,
                         "the token (HF_TOKEN) must be one word of under %zu ASCII characters",
                         sizeof hub->token);
    snprintf(hub->token, sizeof hub->token, "%.*s", (int)secret.size, secret.data);
    pt_span endpoint = trimmed(getenv("HF_ENDPOINT"));
    while (endpoint.size && endpoint.data[endpoint.size - 1] == '/')
        endpoint.size--;
    if (endpoint.size == 0)
        endpoint = pt_span_of("https://huggingface.co");
    // Without a scheme, libcurl would send the token in the clear.
    return pt_path_format(&hub->endpoint, error, "%s%.*s",
                          pt_span_find(endpoint, pt_span_of("://")) ? "" : "https://",
                          (int)endpoint.size, endpoint.data);
}

static const char *token_of(const pt_hub *hub) {
    return hub->token[0] ? hub->token : NULL;
}

static void add_escaped(pt_buffer *url, const char *text, const char *kept) {
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if (isalnum(*at) || strchr("-._~", *at) || strchr(kept, *at))
            pt_buffer_print(url, "%c", *at);
        else
            pt_buffer_print(url, "%%%02X", *at);
}

static pt_buffer url_of(const pt_repository *repository, const char *before, const char *action) {
    pt_buffer url = {0};
    pt_buffer_print(&url, "%s/%s%s/%s/", repository->hub->endpoint.text, before,
                    repository->source->repository, action);
    add_escaped(&url, repository->source->revision, "");
    return url;
}

typedef struct page {
    bool sent_token;
    pt_buffer body;
    pt_buffer next_query; // Empty on the last page.
} page;

// Of a header like `<URL?QUERY>; rel="next"` only the query is used, since a mirror may pass on
// links to another host.
static void read_next_query(pt_buffer *query, const char *links) {
    for (const char *link = strchr(links, '<'); link; link = strchr(link + 1, '<')) {
        const char *end = link + strcspn(link, ">");
        const char *start = link + strcspn(link, "?>");
        if (!query->size && pt_span_find((pt_span){end, strcspn(end, "<")}, pt_span_of("next")))
            pt_buffer_add(query, (pt_span){start, (size_t)(end - start)});
    }
}

static bool receive_page(void *context, const pt_http_head *head, pt_span bytes, pt_error *error) {
    page *answer = context;
    if (head->status != 200)
        return pt_remote_refusal(head, answer->sent_token, error);
    read_next_query(&answer->next_query, pt_http_header(head, "Link"));
    return pt_http_collect(&answer->body, head, bytes, error);
}

static bool add_files(json_t *files, pt_span body, pt_error *error) {
    json_t *entries = json_loadb(body.data, body.size, 0, NULL);
    size_t index;
    json_t *entry;
    json_array_foreach(entries, index, entry) {
        if (pt_span_is(pt_json_span_at(entry, "type"), "file"))
            json_object_set(files, pt_json_span_at(entry, "path").data, entry);
    }
    bool is_list = json_is_array(entries);
    json_decref(entries);
    return is_list || PT_FAIL(error, "the server's answer is not a list of files; does the network "
                                     "want a sign-in, or is HF_ENDPOINT wrong?");
}

// Replaces `query` with the next page's.
static bool read_page(const pt_repository *repository, pt_buffer *query,
                      const pt_progress *progress, pt_error *error) {
    pt_buffer url = url_of(repository, "api/models/", "tree");
    pt_buffer_add(&url, pt_buffer_span(query));
    page answer = {.sent_token = token_of(repository->hub)};
    pt_http_request request = {.url = url.data,
                               .bearer = token_of(repository->hub),
                               .stall_seconds = PT_STALL_SECONDS,
                               .on_body = receive_page,
                               .context = &answer};
    bool read = pt_buffer_check(&url, error);
    for (unsigned failures = 1; read && !pt_http_send(&request, progress, &(long){0}, error);)
        read = error->cause == PT_CAUSE_BUSY && pt_remote_wait(failures++, progress, error);
    read = read && pt_buffer_check(&answer.next_query, error) &&
           add_files(repository->files, pt_buffer_span(&answer.body), error);
    pt_buffer_free(&url);
    pt_buffer_free(&answer.body);
    pt_buffer_free(query);
    *query = answer.next_query;
    return read;
}

bool pt_repository_list(pt_repository *repository, const pt_progress *progress, pt_error *error) {
    repository->files = json_object();
    pt_buffer query = {0};
    pt_buffer_add_text(&query, "?recursive=true");
    bool listed = pt_buffer_check(&query, error);
    for (size_t pages = 0; listed && query.size; pages++)
        listed = pages < MAX_PAGES
                     ? read_page(repository, &query, progress, error)
                     : PT_FAIL(error, "its list of files passes the limit of %d pages", MAX_PAGES);
    pt_buffer_free(&query);
    return listed;
}

// A large file is in LFS, and its own "oid" is then that of a pointer. A gated repository hides
// the checksums from strangers.
pt_hub_file pt_repository_file(const pt_repository *repository, const char *path) {
    void *found = json_object_iter_at(repository->files, path);
    const json_t *entry = json_object_iter_value(found);
    const json_t *lfs = pt_json_member(entry, "lfs");
    size_t size = 0;
    pt_json_index(json_object_get(entry, "size"), (size_t)1 << 53, &size);
    return (pt_hub_file){json_object_iter_key(found), size,
                         pt_checksum_parse(pt_json_text_at(lfs ? lfs : entry, "oid"),
                                           lfs ? PT_SHA256_DIGITS : PT_GIT_BLOB_DIGITS)};
}

bool pt_repository_download(const pt_repository *repository, const pt_hub_file *file,
                            const char *to, const char *magic, const pt_progress *progress,
                            pt_error *error) {
    pt_buffer url = url_of(repository, "", "resolve");
    pt_buffer_add_text(&url, "/");
    add_escaped(&url, file->path, "/");
    pt_download download = {.url = url.data,
                            .token = token_of(repository->hub),
                            .name = pt_last_part(file->path),
                            .path = to,
                            .size = file->size,
                            .checksum = file->checksum,
                            .magic = magic};
    bool done = pt_buffer_check(&url, error) && pt_download_run(&download, progress, error);
    pt_buffer_free(&url);
    return done;
}
