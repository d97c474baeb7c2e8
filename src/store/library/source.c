#include "store/library/source.h"

#include <ctype.h>
#include <curl/curl.h>

#include "base/numbers.h"
#include "store/library/model_name.h"

// Drops `prefix`, in any letter case, if the text starts with it.
static bool skip(pt_span *text, const char *prefix) {
    size_t size = strlen(prefix);
    if (text->size < size || strncasecmp(text->data, prefix, size) != 0)
        return false;
    *text = (pt_span){text->data + size, text->size - size};
    return true;
}

// Takes all that comes before the first of `stops`.
static pt_span take_until(pt_span *text, const char *stops) {
    pt_span taken = {text->data, pt_min(strcspn(text->data, stops), text->size)};
    *text = (pt_span){text->data + taken.size, text->size - taken.size};
    return taken;
}

static bool decode(char *into, size_t room, pt_span part, pt_error *error) {
    char *text = curl_easy_unescape(NULL, part.size ? part.data : "", (int)part.size, &(int){0});
    bool fits = text && (size_t)snprintf(into, room, "%s", text) < room;
    curl_free(text);
    return fits || PT_REFUSE(error, PT_CAUSE_REQUEST, "\"%.*s\" is longer than %zu bytes",
                             PT_SPAN_ARGUMENTS(part), room - 1);
}

static bool is_hub_name(pt_span name) {
    for (size_t i = 0; i < name.size; i++)
        if (!isalnum((unsigned char)name.data[i]) && !strchr("-._", name.data[i]))
            return false;
    return name.size > 0 && name.data[0] != '.';
}

static bool read_quantization(pt_source *source, pt_span text, pt_error *error) {
    if (!decode(source->quantization, sizeof source->quantization, text, error))
        return false;
    for (char *letter = source->quantization; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    return is_hub_name(pt_span_of(source->quantization)) ||
           PT_REFUSE(error, PT_CAUSE_REQUEST, "\"%.*s\" is not a quantization such as Q4_K_M",
                     PT_SPAN_ARGUMENTS(text));
}

static bool read_revision(pt_source *source, pt_span *text, pt_error *error) {
    const char *start = text->data;
    skip(text, "refs/pr/");
    take_until(text, "/:");
    return decode(source->revision, sizeof source->revision,
                  (pt_span){start, (size_t)(text->data - start)}, error);
}

// The page of a repository names the file that it shows in its query.
static bool read_path(pt_source *source, pt_span path, pt_span query, pt_error *error) {
    while (skip(&query, "?") || skip(&query, "&")) {
        pt_span member = take_until(&query, "&#");
        if (skip(&member, "show_file_info="))
            path = member;
    }
    skip(&path, "/");
    while (path.size && path.data[path.size - 1] == '/')
        path.size--;
    return decode(source->path.text, sizeof source->path.text, path, error);
}

// OWNER/NAME[@REVISION][/blob/REVISION][/PATH][:QUANT][?QUERY]
static bool read_repository(pt_source *source, pt_span query, pt_error *error) {
    pt_span text = take_until(&query, "?#");
    pt_span whole = text;
    pt_span owner = take_until(&text, "/");
    if (!skip(&text, "/") || !is_hub_name(owner) || !is_hub_name(take_until(&text, "/@:")))
        return PT_REFUSE(error, PT_CAUSE_REQUEST,
                         "\"%.*s\" is not OWNER/REPOSITORY; 'palmtune import' takes a local file",
                         PT_SPAN_ARGUMENTS(whole));
    whole.size -= text.size;
    bool has_revision = skip(&text, "@") || skip(&text, "/blob/") || skip(&text, "/resolve/") ||
                        skip(&text, "/raw/") || skip(&text, "/tree/");
    return decode(source->repository, sizeof source->repository, whole, error) &&
           (!has_revision || read_revision(source, &text, error)) &&
           read_path(source, take_until(&text, ":"), query, error) &&
           (!skip(&text, ":") || read_quantization(source, text, error));
}

static bool read_catalog_name(pt_source *source, pt_span text, pt_error *error) {
    pt_model_name name = pt_model_name_split(text);
    if (pt_span_find(text, pt_span_of(":"))) {
        name.quantization = text;
        name.model = take_until(&name.quantization, ":");
        skip(&name.quantization, ":");
    }
    const pt_catalog_model *listed = source->listed = pt_catalog_find(name.model);
    if (!listed)
        return PT_REFUSE(error, PT_CAUSE_NOT_FOUND,
                         "the catalog has no \"%.*s\": give a name that 'palmtune models' lists, "
                         "OWNER/REPOSITORY or a link",
                         PT_SPAN_ARGUMENTS(name.model));
    snprintf(source->repository, sizeof source->repository, "%s", listed->repository);
    return read_quantization(source,
                             name.quantization.size ? name.quantization
                                                    : pt_span_of(listed->variants[0].quantization),
                             error);
}

static bool read_url(pt_source *source, pt_span url, pt_span after_scheme, pt_error *error) {
    take_until(&after_scheme, "/?#");
    return pt_path_format(&source->url, error, "%.*s", (int)url.size, url.data) &&
           read_path(source, take_until(&after_scheme, "?#"), pt_span_of(""), error);
}

bool pt_source_parse(pt_source *source, const char *text, const char *endpoint, pt_error *error) {
    *source = (pt_source){.revision = "main"};
    pt_span whole = pt_span_trim(pt_span_of(text));
    pt_span rest = whole;
    if (skip(&rest, "hf://") || (skip(&rest, endpoint) && skip(&rest, "/")))
        return read_repository(source, rest, error);
    rest = whole;
    bool is_link = skip(&rest, "https://") || skip(&rest, "http://");
    skip(&rest, "www.");
    if (skip(&rest, "huggingface.co/") || skip(&rest, "hf.co/"))
        return read_repository(source, rest, error);
    if (is_link)
        return read_url(source, whole, rest, error);
    return pt_span_find(whole, pt_span_of("/")) ? read_repository(source, whole, error)
                                                : read_catalog_name(source, whole, error);
}
