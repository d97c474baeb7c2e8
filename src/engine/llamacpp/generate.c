// llama-server sends no event for a token that leaves a character unfinished: its bytes come with
// the token that finishes it. Such hidden tokens are found again from those bytes. What still lacks
// its log-probabilities waits, with all after it, until the server is free to be asked.
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "engine/llamacpp/completion.h"
#include "text/utf8.h"

static const double quiet_seconds = 1;

typedef struct reply {
    pt_llama_session *session;
    const pt_generation *generation;
    const pt_progress *outer;
    pt_progress progress;
    pt_generation_report *report;
    pt_tokens text;  // The prompt, then the tokens that the caller got.
    json_t *waiting; // The server's entries for tokens, each with its "piece".
    size_t next;     // The first of them that the caller has not got.
    size_t seen;     // Of the tokens that the server counted.
    size_t total;    // Its count at the end.
    bool at_end_token;
    bool stopped;
    bool went_back; // For log-probabilities, so the server no longer holds the whole reply.
    double start, first_time, last_time;
} reply;

static bool add_waiting(reply *self, json_t *entry, pt_span piece, pt_error *error) {
    json_t *bytes = json_stringn_nocheck(piece.data, piece.size);
    bool added = json_object_set_new(entry, "piece", bytes) == 0;
    return (json_array_append_new(self->waiting, entry) == 0 && added) ||
           PT_FAIL(error, "out of memory for the reply");
}

static bool add_hidden(reply *self, pt_token token, pt_error *error) {
    return add_waiting(self, json_pack("{sisb}", "id", token, "hidden", true),
                       pt_tokenizer_piece(self->session->tokenizer, token), error);
}

static bool ends_inside_character(pt_span bytes) {
    for (size_t back = 1; back < PT_UTF8_MAX_BYTES && back <= bytes.size; back++) {
        uint8_t byte = (uint8_t)bytes.data[bytes.size - back];
        if (byte >= 0xC0 && (size_t)__builtin_clz(~((uint32_t)byte << 24)) > back)
            return true;
    }
    return false;
}

// The longest token that fits `bytes` at `at` and would have been hidden; its size is 0 if none.
// Of equals the last wins, since a vocabulary lists its fallback bytes first.
static pt_option longest_hidden(const pt_llama_session *session, pt_span bytes, size_t at) {
    pt_option best = {0};
    for (pt_token token = 0; (size_t)token < session->engine.info.vocabulary; token++) {
        pt_span piece = pt_tokenizer_piece(session->tokenizer, token);
        if (piece.size >= pt_max(best.piece.size, 1) && piece.size <= bytes.size - at &&
            memcmp(piece.data, bytes.data + at, piece.size) == 0 &&
            ends_inside_character((pt_span){bytes.data, at + piece.size}))
            best = (pt_option){.token = token, .piece = piece};
    }
    return best;
}

// `bytes` are those of `hidden` tokens and then of the entry's own, which gets all that are left.
static bool add_tokens(reply *self, json_t *entry, size_t hidden, pt_span bytes, pt_error *error) {
    pt_token last;
    if (!pt_llama_read_token(self->session, json_object_get(entry, "id"), &last, error))
        return false;
    size_t end =
        bytes.size - pt_min(bytes.size, pt_tokenizer_piece(self->session->tokenizer, last).size);
    size_t at = 0;
    for (; hidden > 0 && at < end; hidden--) {
        size_t spared = pt_min(hidden - 1, end - at - 1); // A byte for each token to come.
        pt_option found = longest_hidden(self->session, (pt_span){bytes.data, end - spared}, at);
        if (found.piece.size == 0)
            break;
        if (!add_hidden(self, found.token, error))
            return false;
        at += found.piece.size;
    }
    return add_waiting(self, json_incref(entry), (pt_span){bytes.data + at, bytes.size - at},
                       error);
}

static bool take_token(reply *self, const json_t *event, size_t count, pt_error *error) {
    json_t *entry = json_array_get(json_object_get(event, "completion_probabilities"), 0);
    const json_t *numbers = json_object_get(entry, "bytes");
    pt_buffer bytes = {0};
    for (size_t i = 0; i < json_array_size(numbers); i++)
        pt_buffer_add(&bytes,
                      (pt_span){&(char){(char)json_integer_value(json_array_get(numbers, i))}, 1});
    bool taken = pt_buffer_check(&bytes, error) &&
                 add_tokens(self, entry, count - self->seen - 1, pt_buffer_span(&bytes), error);
    self->seen = count;
    pt_buffer_free(&bytes);
    return taken;
}

static bool read_logprobs(const reply *self, const json_t *entry, pt_written *written,
                          pt_option *alternatives, pt_error *error) {
    const json_t *likeliest = json_object_get(entry, "top_logprobs");
    written->alternatives = alternatives;
    written->alternative_count =
        pt_min(json_array_size(likeliest), self->generation->decoding.alternatives);
    for (size_t i = 0; i < written->alternative_count; i++)
        if (!pt_llama_read_option(self->session, json_array_get(likeliest, i), &alternatives[i],
                                  error))
            return false;
    return pt_llama_read_option(self->session, entry, &written->chosen, error);
}

static pt_token token_of(const json_t *entry) {
    return (pt_token)json_integer_value(json_object_get(entry, "id"));
}

static bool deliver_next(reply *self, pt_error *error) {
    const json_t *entry = json_array_get(self->waiting, self->next);
    const pt_tokenizer *tokenizer = self->session->tokenizer;
    pt_token token = token_of(entry);
    pt_option alternatives[PT_MAX_ALTERNATIVES];
    pt_written written = {.chosen.token = token,
                          .is_control = pt_tokenizer_is_control(tokenizer, token)};
    if (self->generation->decoding.logprobs &&
        !read_logprobs(self, entry, &written, alternatives, error))
        return false;
    written.chosen.piece =
        written.is_control ? pt_tokenizer_label(tokenizer, token) : pt_json_span_at(entry, "piece");
    self->text.items[self->text.count++] = token;
    self->report->generated_tokens++;
    self->stopped = !self->generation->on_token(self->generation->context, &written);
    self->last_time = pt_now();
    json_array_set_new(self->waiting, self->next++, json_null());
    if (self->stopped) // The connection closes as for a cancel, and the server stops writing.
        *error = (pt_error){.cancelled = true};
    return !self->stopped;
}

static bool lacks_logprobs(const reply *self, const json_t *entry) {
    return self->generation->decoding.logprobs && json_object_get(entry, "hidden");
}

// Only the next event shows whether a token with no text has ended the reply.
static bool deliver_ready(reply *self, pt_error *error) {
    for (const json_t *entry; (entry = json_array_get(self->waiting, self->next));) {
        bool may_end = self->next + 1 == json_array_size(self->waiting) &&
                       (pt_json_span_at(entry, "piece").size == 0 ||
                        pt_tokenizer_is_end(self->session->tokenizer, token_of(entry)));
        if (may_end || lacks_logprobs(self, entry))
            break;
        if (!deliver_next(self, error))
            return false;
    }
    return true;
}

static size_t room_for(const pt_llama_session *session, const pt_generation *generation) {
    size_t room = session->config.context - generation->prompt.count + 1;
    return pt_max(pt_min(generation->decoding.max_tokens, room), 1);
}

// Some versions only log a grammar that they cannot use, and then write freely.
static bool check_grammar(const reply *self, pt_error *error) {
    static const char *const complaints[] = {"parsing grammar", "parse grammar",
                                             "unsupported grammar"};
    for (size_t i = 0; self->generation->grammar && i < PT_COUNT(complaints); i++)
        if (pt_llama_server_logged(&self->session->server, complaints[i]))
            return PT_REFUSE(error, PT_CAUSE_REQUEST, "llama-server cannot use the grammar");
    return true;
}

static bool on_event(void *context, json_t *event, pt_error *error) {
    reply *self = context;
    const pt_generation *generation = self->generation;
    size_t read;
    if (self->first_time == 0) {
        self->first_time = self->last_time = pt_now();
        if (pt_json_index(json_object_get(json_object_get(event, "timings"), "prompt_n"),
                          generation->prompt.count + 1, &read))
            self->report->reused_tokens = generation->prompt.count - read;
    }
    if (!check_grammar(self, error))
        return false;
    bool last = json_is_true(json_object_get(event, "stop"));
    if (!pt_json_index(json_object_get(event, "tokens_predicted"),
                       room_for(self->session, generation) + 1, &self->total) ||
        self->total < self->seen + !last)
        return PT_FAIL(error, "llama-server miscounts the tokens of its reply");
    self->report->decoded_tokens = pt_max(self->total, 1) - 1;
    self->at_end_token = pt_span_is(pt_json_span_at(event, "stop_type"), "eos");
    return last || generation->decoding.max_tokens == 0 ||
           (take_token(self, event, self->total, error) && deliver_ready(self, error));
}

// While tokens flow the caller stops through on_token, and wants no progress bar among them.
static bool report_progress(void *context, const char *task, double fraction) {
    const reply *self = context;
    if (self->first_time && pt_now() - self->last_time < quiet_seconds)
        return true;
    return pt_progress_report(self->outer, task, fraction, &(pt_error){0});
}

// A grammar of llama.cpp's would take a control token for the letters of its name.
static pt_token_bias *biases_for(const reply *self, size_t *count, pt_error *error) {
    const pt_tokenizer *tokenizer = self->session->tokenizer;
    const pt_sampling *sampling = &self->generation->decoding.sampling;
    size_t vocabulary = self->generation->grammar ? pt_tokenizer_size(tokenizer) : 0;
    pt_token_bias *biases = pt_allocate(sampling->bias_count + vocabulary, sizeof *biases, error);
    if (!biases)
        return NULL;
    for (*count = 0; *count < sampling->bias_count; ++*count)
        biases[*count] = sampling->biases[*count];
    for (pt_token token = 0; (size_t)token < vocabulary; token++)
        if (pt_tokenizer_is_control(tokenizer, token) && !pt_tokenizer_is_end(tokenizer, token))
            biases[(*count)++] = (pt_token_bias){token, -INFINITY};
    return biases;
}

static bool stream(reply *self, pt_error *error) {
    const pt_generation *generation = self->generation;
    const pt_decoding *decoding = &generation->decoding;
    pt_completion completion = {.prompt = generation->prompt,
                                .count = room_for(self->session, generation),
                                .sampling = decoding->sampling,
                                .on_event = on_event,
                                .context = self};
    pt_token_bias *biases = biases_for(self, &completion.sampling.bias_count, error);
    if (!biases)
        return false;
    completion.sampling.biases = biases;
    // Only a probability brings a token's exact bytes. One from after sampling costs nothing.
    completion.options =
        json_pack("{sb sI sb ss*}", "ignore_eos", decoding->never_ends, "n_probs",
                  (json_int_t)pt_max(decoding->logprobs ? decoding->alternatives : 0, 1),
                  "post_sampling_probs", !decoding->logprobs, "grammar", generation->grammar);
    bool done =
        (completion.options || PT_REFUSE(error, PT_CAUSE_REQUEST, "the grammar is not UTF-8")) &&
        pt_completion_run(self->session, &completion, &self->progress, error);
    free(biases);
    return done;
}

// One that is not among the likeliest gets the least of theirs, which is a bound on its own.
static bool find_logprobs(reply *self, json_t *entry, pt_error *error) {
    json_t *likeliest =
        pt_completion_peek(self->session, self->text, PT_LLAMACPP_SCORED, &self->progress, error);
    if (!likeliest)
        return false;
    self->went_back = true;
    size_t rank = 0;
    while (rank + 1 < json_array_size(likeliest) &&
           token_of(json_array_get(likeliest, rank)) != token_of(entry))
        rank++;
    json_object_set(entry, "logprob", json_object_get(json_array_get(likeliest, rank), "logprob"));
    json_object_set_new(entry, "top_logprobs", likeliest);
    return true;
}

static bool deliver_rest(reply *self, pt_error *error) {
    for (json_t *entry; (entry = json_array_get(self->waiting, self->next));)
        if ((lacks_logprobs(self, entry) && !find_logprobs(self, entry, error)) ||
            !deliver_next(self, error))
            return false;
    return true;
}

static bool take_listed(void *context, json_t *event, pt_error *error) {
    reply *self = context;
    const json_t *ids = json_object_get(event, "tokens");
    for (size_t i = 0; i < json_array_size(ids) && self->seen < self->total; i++, self->seen++) {
        pt_token token;
        if (!pt_llama_read_token(self->session, json_array_get(ids, i), &token, error) ||
            !add_hidden(self, token, error))
            return false;
    }
    return true;
}

// Hidden tokens at the very end leave no trace but their count, so they are chosen once more, in
// an answer that lists them. A grammar cannot be taken up midway: there the reply ends before them.
static bool finish_character(reply *self, pt_error *error) {
    if (self->seen >= self->total || self->generation->grammar)
        return true;
    pt_completion completion = {
        self->text,
        self->total - self->seen,
        self->generation->decoding.sampling,
        json_pack("{sbsbsb}", "stream", false, "return_tokens", true, "ignore_eos", true),
        take_listed,
        self};
    return pt_completion_run(self->session, &completion, &self->progress, error) &&
           deliver_rest(self, error);
}

static bool write_reply(reply *self, pt_error *error) {
    if (!stream(self, error))
        return false;
    if (self->generation->decoding.max_tokens == 0)
        return true;
    if (self->at_end_token && self->total) {
        if (self->seen == self->total && self->next < json_array_size(self->waiting))
            json_array_remove(self->waiting, json_array_size(self->waiting) - 1);
        self->total--;
    }
    return deliver_rest(self, error) && finish_character(self, error);
}

static pt_finish finish_of(const reply *self) {
    size_t most = self->generation->decoding.max_tokens;
    if (self->stopped)
        return PT_FINISH_STOPPED;
    if (self->at_end_token && most > 0)
        return PT_FINISH_END_OF_TEXT;
    return self->total >= most ? PT_FINISH_MAX_TOKENS : PT_FINISH_CONTEXT_FULL;
}

static void conclude(const reply *self) {
    pt_generation_report *report = self->report;
    report->finish = finish_of(self);
    report->prefill_seconds = self->first_time - self->start;
    report->decode_seconds = pt_now() - self->first_time;
    if (self->went_back || report->generated_tokens == 0)
        return;
    // The last token that it chose is one that it has not read.
    pt_tokens *held = &self->session->text;
    held->count = self->text.count - (report->finish != PT_FINISH_END_OF_TEXT);
    memcpy(held->items, self->text.items, held->count * sizeof *held->items);
}

bool pt_llama_generate(pt_engine *engine, const pt_generation *generation,
                       const pt_progress *progress, pt_generation_report *report, pt_error *error) {
    pt_llama_session *session = pt_llama_session_of(engine);
    pt_tokens prompt = generation->prompt;
    reply self = {.session = session,
                  .generation = generation,
                  .outer = progress,
                  .progress = {report_progress, &self},
                  .report = report,
                  .waiting = json_array(),
                  .start = pt_now()};
    self.text.items =
        pt_allocate(prompt.count + room_for(session, generation), sizeof(pt_token), error);
    bool written = self.text.items != NULL;
    if (written) {
        self.text.count = prompt.count;
        memcpy(self.text.items, prompt.items, prompt.count * sizeof(pt_token));
        written = write_reply(&self, error) || self.stopped;
    }
    if (written)
        conclude(&self);
    json_decref(self.waiting);
    free(self.text.items);
    return written;
}
