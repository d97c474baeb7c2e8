// Shows the Python tests what schemas and grammars admit.
//
//     grammar_probe VOCABULARY.gguf
//
// Each line of input is a request in JSON, and gets a line of output, which is {"error"} if it
// fails:
//
//     "schema" or "grammar"   gives "grammar"
//     "texts": [...]          gives "admitted": whether each one matches as a whole
//     "walks", "tokens"       gives "walks": that many seeded random texts, of at most so many
//                             tokens, with null for one that did not end; and "masks" and "seconds"
//     "compare": true         fails where a walk's mask differs from trying each token by itself
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "text/grammar/constraint.h"
#include "text/grammar/schema.h"

typedef struct probe {
    const pt_tokenizer *tokenizer;
    pt_token_tree *tree;
    float *logits;
    pt_random random;
    const json_t *request;
    pt_buffer grammar;
    size_t masks;
    double seconds;
    pt_error *error;
} probe;

static pt_token token_count(const probe *self) {
    return (pt_token)pt_tokenizer_size(self->tokenizer);
}

// Frees `old`, and makes a constraint that has accepted `tokens`.
static pt_constraint *replay(probe *self, pt_constraint *old, pt_tokens tokens) {
    pt_constraint_free(old);
    pt_constraint *constraint =
        pt_constraint_create(self->tree, pt_buffer_span(&self->grammar), self->error);
    for (size_t i = 0; constraint && i < tokens.count; i++)
        if (!pt_constraint_accept(constraint, tokens.items[i], self->error)) {
            pt_constraint_free(constraint);
            return NULL;
        }
    return constraint;
}

static bool compare_mask(probe *self, pt_tokens text) {
    pt_constraint *trial = replay(self, NULL, text);
    bool same = true;
    for (pt_token token = 0; trial && same && token < token_count(self); token++) {
        bool accepted = pt_constraint_accept(trial, token, self->error);
        same = accepted == (self->logits[token] == 1) ||
               PT_FAIL(self->error, "the mask is wrong on token %d after %zu", token, text.count);
        if (accepted)
            trial = replay(self, trial, text);
    }
    pt_constraint_free(trial);
    return trial && same;
}

static bool mask(probe *self, pt_constraint *constraint) {
    for (pt_token token = 0; token < token_count(self); token++)
        self->logits[token] = 1;
    double start = pt_now();
    bool masked = pt_constraint_mask(constraint, self->logits, self->error);
    self->seconds += pt_now() - start;
    self->masks++;
    return masked;
}

// Often one that may close something, or texts would seldom end.
static pt_token choose(probe *self) {
    bool closing = pt_random_next(&self->random) % 4 == 0;
    pt_token chosen = 0;
    double total = 0;
    for (pt_token token = 0; token < token_count(self); token++) {
        if (self->logits[token] == -INFINITY)
            continue;
        pt_span piece = pt_tokenizer_piece(self->tokenizer, token);
        double weight = closing && (piece.size == 0 || strchr("\"]}", piece.data[0])) ? 1e4 : 1;
        total += weight;
        if (pt_random_unit(&self->random) * total < weight)
            chosen = token;
    }
    return chosen;
}

static bool walk(probe *self, json_t *walks) {
    size_t most = (size_t)pt_json_number_at(self->request, "tokens");
    pt_tokens tokens = {pt_allocate(most, sizeof *tokens.items, self->error), 0};
    pt_constraint *constraint = tokens.items ? replay(self, NULL, tokens) : NULL;
    pt_buffer text = {0};
    bool ended = false;
    bool going = constraint != NULL;
    while (going && !ended && tokens.count < most) {
        going = mask(self, constraint) &&
                (!json_object_get(self->request, "compare") || compare_mask(self, tokens));
        pt_token token = tokens.items[tokens.count++] = choose(self);
        going = going && pt_constraint_accept(constraint, token, self->error);
        pt_buffer_add(&text, pt_tokenizer_piece(self->tokenizer, token));
        ended = pt_tokenizer_is_end(self->tokenizer, token);
    }
    json_t *whole = going && ended ? json_stringn(text.data, text.size) : json_null();
    pt_buffer_free(&text);
    pt_constraint_free(constraint);
    free(tokens.items);
    return json_array_append_new(walks, whole) == 0 ? going
                                                    : PT_FAIL(self->error, "a text is not UTF-8");
}

static bool admits(probe *self, pt_span text, json_t *verdicts) {
    pt_tokens tokens = {0};
    if (!pt_tokenizer_encode(self->tokenizer, text, (pt_encode_options){0}, &tokens, self->error))
        return false;
    pt_constraint *constraint = replay(self, NULL, tokens);
    pt_token end = 0;
    while (!pt_tokenizer_is_end(self->tokenizer, end))
        end++;
    bool admitted = constraint && pt_constraint_accept(constraint, end, self->error);
    json_array_append_new(verdicts, json_boolean(admitted));
    pt_constraint_free(constraint);
    free(tokens.items);
    return admitted || self->error->cause != PT_CAUSE_REQUEST;
}

static bool run(probe *self, json_t *verdicts, json_t *walks) {
    const json_t *schema = json_object_get(self->request, "schema");
    pt_buffer_add(&self->grammar, pt_json_span_at(self->request, "grammar"));
    if (schema && !pt_schema_add_rule(&self->grammar, "root", schema, schema, self->error))
        return false;
    pt_constraint *constraint = replay(self, NULL, (pt_tokens){0});
    pt_constraint_free(constraint);
    bool going = constraint != NULL;
    const json_t *texts = json_object_get(self->request, "texts");
    for (size_t i = 0; going && i < json_array_size(texts); i++)
        going = admits(self, pt_json_span(json_array_get(texts, i)), verdicts);
    for (size_t i = 0; going && i < (size_t)pt_json_number_at(self->request, "walks"); i++)
        going = walk(self, walks);
    return going;
}

static void answer(probe self, const json_t *request) {
    self.request = request;
    json_t *verdicts = json_array();
    json_t *walks = json_array();
    json_t *reply = run(&self, verdicts, walks)
                        ? json_pack("{ss% sO sO si sf}", "grammar", self.grammar.data,
                                    self.grammar.size, "admitted", verdicts, "walks", walks,
                                    "masks", (int)self.masks, "seconds", self.seconds)
                        : json_pack("{so sb}", "error", pt_json_text(self.error->message),
                                    "refused", self.error->cause == PT_CAUSE_REQUEST);
    json_dumpf(reply, stdout, 0);
    puts("");
    json_decref(reply);
    json_decref(verdicts);
    json_decref(walks);
    pt_buffer_free(&self.grammar);
}

int main(int argc, char **argv) {
    pt_error error = {.message = "wrong usage"};
    pt_gguf *file = argc == 2 ? pt_gguf_open(argv[1], &error) : NULL;
    pt_tokenizer *tokenizer = file ? pt_tokenizer_open(file, &error) : NULL;
    probe self = {.tokenizer = tokenizer, .error = &error};
    self.tree = tokenizer ? pt_token_tree_create(tokenizer, &error) : NULL;
    self.logits = self.tree ? pt_allocate(token_count(&self), sizeof(float), &error) : NULL;
    int status = self.logits ? 0 : 1;
    if (status)
        fprintf(stderr, "%s\n", error.message);
    size_t flags = JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL;
    for (json_t *request; !status && (request = json_loadf(stdin, flags, NULL));) {
        self.random.state++;
        answer(self, request);
        json_decref(request);
        status = fflush(stdout) != 0;
    }
    free(self.logits);
    pt_token_tree_free(self.tree);
    pt_tokenizer_close(tokenizer);
    pt_gguf_close(file);
    return status;
}
