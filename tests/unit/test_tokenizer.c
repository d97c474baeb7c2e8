// The ids themselves are checked against other tokenizers in tests/test_tokenize.py.
#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "gguf/writer.h"
#include "support/check.h"
#include "support/scratch.h"
#include "text/merger.h"
#include "text/vocabulary.h"

// Fills `text` with pieces of every kind, valid or not.
static pt_span random_text(pt_random *random, char *text, size_t capacity) {
    static const char *const parts[] = {" ",  "a", "b",  "B",   "1",  "\n",
                                        "'s", "é", "🙂", "<c>", "<u>"};
    size_t wanted = pt_random_next(random) % (capacity - 4);
    size_t size = 0;
    while (size < wanted) {
        uint64_t choice = pt_random_next(random);
        char byte = (char)(choice >> 32);
        pt_span part =
            choice % 4 ? pt_span_of(parts[(choice >> 8) % PT_COUNT(parts)]) : (pt_span){&byte, 1};
        memcpy(text + size, part.data, part.size);
        size += part.size;
    }
    return (pt_span){text, size};
}

// Depends on where the pair is cut, ties often, and refuses some pairs.
static bool rank_arbitrarily(void *context, pt_span pair, size_t left_size, float *rank) {
    pt_random hash = {*(const uint64_t *)context + left_size};
    for (size_t i = 0; i < pair.size; i++)
        hash.state = pt_random_next(&hash) + (uint8_t)pair.data[i];
    *rank = (float)(pt_random_next(&hash) % 8);
    return *rank < 6;
}

// Returns how many of `borders` remain, both ends of the word included.
static size_t merge_naively(pt_span word, uint64_t seed, size_t *borders) {
    size_t count = 0;
    for (; count <= word.size; count++)
        borders[count] = count;
    while (true) {
        size_t best = 0;
        float best_rank = 100;
        for (size_t i = 1; i + 1 < count; i++) {
            pt_span pair = {word.data + borders[i - 1], borders[i + 1] - borders[i - 1]};
            float rank;
            if (rank_arbitrarily(&seed, pair, borders[i] - borders[i - 1], &rank) &&
                rank < best_rank) {
                best = i;
                best_rank = rank;
            }
        }
        if (best == 0)
            return count;
        memmove(borders + best, borders + best + 1, (--count - best) * sizeof *borders);
    }
}

static void test_the_merger_matches_a_naive_one(void **state) {
    (void)state;
    pt_random random = {1};
    pt_merger merger = {0};
    for (uint64_t seed = 0; seed < 1000; seed++) {
        char letters[40];
        pt_span word = {letters, 1 + (pt_random_next(&random) % sizeof letters)};
        for (size_t i = 0; i < word.size; i++)
            letters[i] = (char)('a' + (pt_random_next(&random) % (1 + seed % 3)));
        pt_error error;
        assert_succeeded(pt_merge(&merger, word, rank_arbitrarily, &seed, &error), &error);
        size_t borders[sizeof letters + 1];
        size_t count = merge_naively(word, seed, borders);
        for (size_t i = 0; i + 1 < count; i++)
            assert_int_equal(merger.ends[borders[i]], borders[i + 1]);
    }
    pt_merger_free(&merger);
}

static bool expect_next_word(void *context, pt_span word, pt_error *error) {
    (void)error;
    const char **next = context;
    assert_ptr_equal(word.data, *next);
    assert_true(word.size > 0);
    *next += word.size;
    return true;
}

static void test_words_cover_any_text(void **state) {
    (void)state;
    static const char *const names[] = {"gpt-2", "smollm", "default", "llama-bpe",
                                        "qwen2", "gpt-4o", "tekken"};
    pt_random random = {2};
    for (size_t i = 0; i < PT_COUNT(names); i++) {
        pt_error error;
        pt_word_splitter *splitter =
            pt_word_splitter_create(pt_word_rules_find(pt_span_of(names[i])), &error);
        assert_succeeded(splitter, &error);
        for (int round = 0; round < 200; round++) {
            char bytes[100];
            pt_span text = random_text(&random, bytes, sizeof bytes);
            const char *next = text.data;
            assert_succeeded(pt_split_words(splitter, text, expect_next_word, &next, &error),
                             &error);
            assert_ptr_equal(next, text.data + text.size);
        }
        pt_word_splitter_free(splitter);
    }
}

// The tokens after the 256 bytes.
enum { CONTROL = 256, USER_DEFINED, END_OF_TURN, EOS, PAIR, TRIPLE, TOKENS };

static void write_vocabulary(const char *path, pt_spelling spelling) {
    bool byte_level = spelling == PT_SPELLING_BYTE_LEVEL;
    char names[256][8] = {0};
    pt_span tokens[TOKENS] = {[CONTROL] = pt_span_of("<c>"),
                              pt_span_of("<u>"),
                              pt_span_of("<|im_end|>"),
                              pt_span_of("</s>"),
                              pt_span_of("ab"),
                              pt_span_of(byte_level ? "Ġab" : "▁ab")};
    int32_t types[TOKENS] = {[CONTROL] = PT_TOKEN_CONTROL,
                             PT_TOKEN_USER_DEFINED,
                             PT_TOKEN_NORMAL,
                             PT_TOKEN_CONTROL,
                             PT_TOKEN_NORMAL,
                             PT_TOKEN_NORMAL};
    for (int byte = 0; byte < 256; byte++) {
        if (byte_level)
            pt_spell(spelling, (pt_span){&(char){(char)byte}, 1}, names[byte]);
        else
            snprintf(names[byte], sizeof names[byte], "<0x%02X>", (uint8_t)byte);
        tokens[byte] = pt_span_of(names[byte]);
        types[byte] = byte_level ? PT_TOKEN_NORMAL : PT_TOKEN_BYTE;
    }
    const pt_span merges[] = {pt_span_of("a b"), pt_span_of("Ġ ab"), pt_span_of("1 1")};

    pt_error error;
    pt_gguf_writer *writer = pt_gguf_writer_open(path, &error);
    assert_succeeded(writer, &error);
    pt_gguf_put_string(writer, "tokenizer.ggml.model", pt_span_of(byte_level ? "gpt2" : "llama"));
    pt_gguf_put_string(writer, "tokenizer.ggml.pre", pt_span_of("gpt-2"));
    pt_gguf_put_strings(writer, "tokenizer.ggml.tokens", tokens, TOKENS);
    pt_gguf_put_i32s(writer, "tokenizer.ggml.token_type", types, TOKENS);
    pt_gguf_put_strings(writer, "tokenizer.ggml.merges", merges, PT_COUNT(merges));
    pt_gguf_put_u32(writer, "tokenizer.ggml.eos_token_id", EOS);
    pt_gguf_put_bool(writer, "tokenizer.ggml.add_space_prefix", false);
    assert_succeeded(pt_gguf_writer_commit(writer, &error), &error);
    pt_gguf_writer_close(writer);
}

static void check_round_trips(const pt_tokenizer *tokenizer) {
    pt_random random = {3};
    size_t uses[TOKENS] = {0};
    for (int round = 0; round < 500; round++) {
        char bytes[300];
        pt_span rest = random_text(&random, bytes, sizeof bytes);
        pt_tokens tokens;
        pt_error error;
        assert_succeeded(
            pt_tokenizer_encode(tokenizer, rest, (pt_encode_options){0}, &tokens, &error), &error);
        for (size_t i = 0; i < tokens.count; i++) {
            pt_span piece = pt_tokenizer_piece(tokenizer, tokens.items[i]);
            assert_in_range(piece.size, 1, rest.size);
            assert_memory_equal(piece.data, rest.data, piece.size);
            rest = (pt_span){rest.data + piece.size, rest.size - piece.size};
            uses[tokens.items[i]]++;
        }
        assert_int_equal(rest.size, 0);
        free(tokens.items);
    }
    assert_true(uses[0] > 0 && uses[USER_DEFINED] > 0 && uses[PAIR] > 0 && uses[TRIPLE] > 0);
}

static void test_pieces_and_ends(void **state) {
    pt_path path = scratch_path(state, "vocabulary.gguf");
    for (pt_spelling spelling = 0; spelling <= PT_SPELLING_SENTENCEPIECE; spelling++) {
        write_vocabulary(path.text, spelling);
        pt_error error;
        pt_gguf *file = pt_gguf_open(path.text, &error);
        assert_succeeded(file, &error);
        pt_tokenizer *tokenizer = pt_tokenizer_open(file, &error);
        assert_succeeded(tokenizer, &error);

        check_round_trips(tokenizer);
        assert_int_equal(pt_tokenizer_size(tokenizer), TOKENS);
        assert_int_equal(pt_tokenizer_piece(tokenizer, END_OF_TURN).size, 0);
        assert_true(pt_span_is(pt_tokenizer_label(tokenizer, CONTROL), "<c>"));
        for (pt_token token = 0; token < TOKENS; token++)
            assert_int_equal(pt_tokenizer_is_end(tokenizer, token),
                             token == END_OF_TURN || token == EOS);
        pt_tokens tokens;
        pt_span too_long = {"", PT_MAX_TEXT_BYTES + 1};
        assert_failed_with(
            pt_tokenizer_encode(tokenizer, too_long, (pt_encode_options){0}, &tokens, &error),
            &error, "the limit is");
        pt_tokenizer_close(tokenizer);
        pt_gguf_close(file);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_merger_matches_a_naive_one),
        cmocka_unit_test(test_words_cover_any_text),
        SCRATCH_TEST(test_pieces_and_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
