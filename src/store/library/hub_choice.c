#include "store/library/hub_choice.h"

#include <fnmatch.h>

#include "base/numbers.h"
#include "store/library/model_name.h"

enum { MOST_NAMED = 12 };

// Best first, when none is asked for. The last stands for any.
static const char *const preferred[] = {"Q4_K_M", "Q4_0", "Q4_K_S", "IQ4_XS", "IQ4_NL", "Q5_K_M",
                                        "Q6_K",   "Q8_0", "F16",    "BF16",   ""};

// How the parts of a split model end, as in "-00001-of-00003.gguf".
#define PART_PATTERN "-????\?-of-?????.gguf"

static bool is_part(const char *path) {
    return fnmatch("*" PART_PATTERN, pt_last_part(path), 0) == 0;
}

static pt_span stem_of(const char *name) {
    return is_part(name) ? (pt_span){name, strlen(name) - strlen(PART_PATTERN)}
                         : pt_without_gguf_suffix(pt_span_of(name));
}

static bool ends_in_word(pt_span text, const char *word) {
    size_t size = strlen(word);
    return text.size >= size && strncasecmp(text.data + text.size - size, word, size) == 0 &&
           (text.size == size || strchr("-._ ", text.data[text.size - size - 1]));
}

// Vision projectors and importance matrices are GGUF files too.
static bool is_candidate(const pt_source *source, const char *path, const char *quantization) {
    const char *name = pt_last_part(path);
    size_t folder = strlen(source->path.text);
    pt_span stem = stem_of(name);
    pt_model_name split = pt_model_name_split(stem);
    if (!pt_has_gguf_suffix(pt_span_of(name)) || strcasestr(name, "mmproj") ||
        (strcasestr(name, "imatrix") && !split.quantization.size))
        return false;
    if (source->listed && !pt_span_is_any_case(split.model, source->listed->file_stem))
        return false;
    return (!folder || (strncmp(path, source->path.text, folder) == 0 && path[folder] == '/')) &&
           (!*quantization || ends_in_word(stem, quantization));
}

typedef struct matches {
    size_t count;
    size_t whole;     // Those that are no part of a split model.
    const char *path; // Of a whole file, if there is one.
    pt_error names;
} matches;

static matches find_matches(const pt_repository *repository, const char *quantization) {
    matches found = {0};
    const char *path;
    json_t *entry;
    json_object_foreach(repository->files, path, entry) {
        if (!is_candidate(repository->source, path, quantization))
            continue;
        size_t earlier = found.count++;
        if (earlier <= MOST_NAMED)
            pt_error_set(&found.names, "%s%s%s", found.names.message, earlier ? ", " : "",
                         earlier < MOST_NAMED ? path : "and more");
        found.whole += !is_part(path);
        if (!is_part(path) || !found.path)
            found.path = path;
    }
    return found;
}

static bool choose_path(const pt_repository *repository, const char **path, pt_error *error) {
    const char *wanted = repository->source->quantization;
    matches all = find_matches(repository, "");
    matches found = find_matches(repository, wanted);
    for (size_t i = 0; !*wanted && i < PT_COUNT(preferred); i++) {
        found = find_matches(repository, preferred[i]);
        if (found.whole)
            break;
    }
    *path = found.path;
    if (all.path && !found.path)
        return PT_REFUSE(error, PT_CAUSE_NOT_FOUND, "it has no %s file, only %s", wanted,
                         all.names.message);
    return found.whole <= 1 ||
           PT_REFUSE(error, PT_CAUSE_REQUEST, "several files match; name one as %s/FILE: %s",
                     repository->source->repository, found.names.message);
}

bool pt_repository_choose_gguf(const pt_repository *repository, pt_hub_file *file,
                               pt_error *error) {
    *file = (pt_hub_file){0};
    const char *path = repository->source->path.text;
    if (!pt_has_gguf_suffix(pt_span_of(path)) && !choose_path(repository, &path, error))
        return false;
    if (!path)
        return true;
    *file = pt_repository_file(repository, path);
    if (!file->path)
        return PT_REFUSE(error, PT_CAUSE_NOT_FOUND, "it has no file %s", path);
    return !is_part(path) ||
           PT_REFUSE(error, PT_CAUSE_REQUEST,
                     "%s is a part of a split model: join the parts with llama-gguf-split "
                     "--merge, then use 'palmtune import'",
                     path);
}
