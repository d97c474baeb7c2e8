#include "text/words.h"

#include <stdlib.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "text/utf8.h"

struct pt_word_splitter {
    pcre2_code *patterns[PT_MAX_WORD_PATTERNS]; // NULL after the last.
    pcre2_match_context *limits;
};

static bool fail_in_pcre2(int code, pt_error *error) {
    PCRE2_UCHAR reason[256];
    pcre2_get_error_message(code, reason, sizeof reason);
    return PT_FAIL(error, "the pre-tokenizer failed: %s", (const char *)reason);
}

static bool compile(pt_word_splitter *splitter, const pt_word_rules *rules, pt_error *error) {
    splitter->limits = pcre2_match_context_create(NULL);
    if (!splitter->limits)
        return fail_in_pcre2(PCRE2_ERROR_NOMEMORY, error);
    // The default limit would refuse a run of some megabytes of spaces.
    pcre2_set_match_limit(splitter->limits, UINT32_MAX);

    for (size_t i = 0; i < PT_MAX_WORD_PATTERNS && rules->patterns[i]; i++) {
        int code;
        PCRE2_SIZE offset;
        pcre2_code *pattern = pcre2_compile((PCRE2_SPTR)rules->patterns[i], PCRE2_ZERO_TERMINATED,
                                            PCRE2_UTF, &code, &offset, NULL);
        if (!pattern)
            return fail_in_pcre2(code, error);
        pcre2_jit_compile(pattern, PCRE2_JIT_COMPLETE); // Where this fails, PCRE2 interprets.
        splitter->patterns[i] = pattern;
    }
    return true;
}

pt_word_splitter *pt_word_splitter_create(const pt_word_rules *rules, pt_error *error) {
    pt_word_splitter *splitter = pt_allocate(1, sizeof *splitter, error);
    if (splitter && compile(splitter, rules, error))
        return splitter;
    pt_word_splitter_free(splitter);
    return NULL;
}

void pt_word_splitter_free(pt_word_splitter *splitter) {
    if (!splitter)
        return;
    for (size_t i = 0; i < PT_MAX_WORD_PATTERNS; i++)
        pcre2_code_free(splitter->patterns[i]);
    pcre2_match_context_free(splitter->limits);
    free(splitter);
}

typedef struct splitting {
    const pt_word_splitter *splitter;
    pcre2_match_data *match;
    pt_word_handler *on_word;
    void *context;
    pt_error *error;
} splitting;

// Cuts valid UTF-8 with the patterns from `level` on.
static bool split(const splitting *job, pt_span text, size_t level) {
    if (level == PT_MAX_WORD_PATTERNS || !job->splitter->patterns[level])
        return text.size == 0 || job->on_word(job->context, text, job->error);

    for (size_t done = 0; done < text.size;) {
        int code = pcre2_match(job->splitter->patterns[level], (PCRE2_SPTR)text.data, text.size,
                               done, PCRE2_NO_UTF_CHECK, job->match, job->splitter->limits);
        if (code < 0 && code != PCRE2_ERROR_NOMATCH)
            return fail_in_pcre2(code, job->error);
        const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(job->match);
        size_t start = code < 0 ? text.size : bounds[0];
        size_t end = code < 0 ? text.size : bounds[1];
        if (!split(job, (pt_span){text.data + done, start - done}, level + 1) ||
            !split(job, (pt_span){text.data + start, end - start}, level + 1))
            return false;
        done = end;
    }
    return true;
}

// The run from `start` that is all characters, or has none.
static pt_span run_at(pt_span text, size_t start, bool characters) {
    size_t end = start;
    while (end < text.size) {
        pt_utf8_unit unit = pt_utf8_at(text, end);
        if ((unit.kind == PT_UTF8_WHOLE) != characters)
            break;
        end += unit.size;
    }
    return (pt_span){text.data + start, end - start};
}

bool pt_split_words(const pt_word_splitter *splitter, pt_span text, pt_word_handler *on_word,
                    void *context, pt_error *error) {
    splitting job = {splitter, pcre2_match_data_create(1, NULL), on_word, context, error};
    bool ok = job.match || fail_in_pcre2(PCRE2_ERROR_NOMEMORY, error);
    for (size_t done = 0; ok && done < text.size;) {
        pt_span valid = run_at(text, done, true);
        pt_span invalid = run_at(text, done + valid.size, false);
        ok = split(&job, valid, 0) && split(&job, invalid, PT_MAX_WORD_PATTERNS);
        done += valid.size + invalid.size;
    }
    pcre2_match_data_free(job.match);
    return ok;
}
