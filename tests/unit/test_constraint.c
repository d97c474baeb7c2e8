// A schema's way to a text, under the sanitizers and on Arm. The Python suites test it in depth.

#include "base/random.h"
#include "support/check.h"
#include "support/tiny_model.h"
#include "text/grammar/constraint.h"
#include "text/grammar/schema.h"

static const char schema_text[] =
    "{'$defs': {'pet': {'oneOf': ["
    "  {'properties': {'kind': {'const': 'cat'}}, 'required': ['kind']},"
    "  {'properties': {'kind': {'enum': ['dog', 0.1]}}, 'required': ['kind']}]}},"
    " 'required': ['id', 'share', 'name', 'pets'], 'maxProperties': 6,"
    " 'additionalProperties': {'type': 'null'},"
    " 'properties': {"
    "  'id': {'type': 'integer', 'exclusiveMinimum': 9007199254740992,"
    "         'maximum': 9007199254741000, 'multipleOf': 3},"
    "  'share': {'exclusiveMinimum': -0.5, 'maximum': 0.001},"
    "  'name': {'pattern': '^[a-z]+(\\\\S[^a-z])*$', 'minLength': 3, 'maxLength': 3},"
    "  'day': {'format': 'date'},"
    "  'pets': {'items': {'$ref': '#/$defs/pet'}, 'minItems': 1, 'maxItems': 2}}}";

static pt_buffer make_grammar(void) {
    char text[sizeof schema_text];
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = schema_text[i] == '\'' ? '"' : schema_text[i];
    json_t *schema = json_loads(text, 0, NULL);
    assert_non_null(schema);
    pt_error error;
    pt_buffer grammar = {0};
    pt_buffer_add_text(&grammar, "root ::= ");
    pt_grammar_add_literal(&grammar, pt_span_of("\"é\\\n"));
    pt_buffer_add_text(&grammar, " answer\n");
    assert_succeeded(pt_schema_add_rule(&grammar, "answer", schema, schema, &error), &error);
    json_decref(schema);
    return grammar;
}

static pt_buffer walk(const pt_tokenizer *tokenizer, pt_constraint *constraint, pt_random *random) {
    pt_buffer text = {0};
    pt_error error;
    pt_token best;
    do {
        float logits[TINY_VOCABULARY];
        for (size_t i = 0; i < TINY_VOCABULARY; i++)
            logits[i] = (float)pt_random_unit(random);
        assert_succeeded(pt_constraint_mask(constraint, logits, &error), &error);
        best = 0;
        for (pt_token token = 0; token < TINY_VOCABULARY; token++)
            best = logits[token] > logits[best] ? token : best;
        assert_succeeded(pt_constraint_accept(constraint, best, &error), &error);
        pt_buffer_add(&text, pt_tokenizer_piece(tokenizer, best));
    } while (!pt_tokenizer_is_end(tokenizer, best));
    return text;
}

static void check_text(pt_span text) {
    assert_memory_equal(text.data, "\"é\\\n", 5);
    json_t *value = json_loadb(text.data + 5, text.size - 5, 0, NULL);
    json_int_t id = json_integer_value(json_object_get(value, "id"));
    assert_true(id == 9007199254740993 || id == 9007199254740996 || id == 9007199254740999);
    double share = pt_json_number_at(value, "share");
    assert_true(share > -0.5 && share <= 0.001);
    assert_in_range(json_array_size(json_object_get(value, "pets")), 1, 2);
    json_decref(value);
}

static void random_texts_follow_a_schema(void **state) {
    pt_error error;
    pt_path path = write_tiny(state, "tiny.gguf", tiny_shape(&pt_plan_llama), "Q8_0");
    pt_gguf *file = pt_gguf_open(path.text, &error);
    assert_succeeded(file, &error);
    pt_tokenizer *tokenizer = pt_tokenizer_open(file, &error);
    assert_succeeded(tokenizer, &error);
    pt_token_tree *tree = pt_token_tree_create(tokenizer, &error);
    assert_succeeded(tree, &error);
    pt_buffer grammar = make_grammar();
    for (uint64_t seed = 0; seed < 20; seed++) {
        pt_constraint *constraint = pt_constraint_create(tree, pt_buffer_span(&grammar), &error);
        assert_succeeded(constraint, &error);
        assert_failed_with(pt_constraint_accept(constraint, 'x', &error), &error, "does not allow");
        pt_buffer text = walk(tokenizer, constraint, &(pt_random){seed});
        check_text(pt_buffer_span(&text));
        pt_buffer_free(&text);
        pt_constraint_free(constraint);
    }
    pt_buffer_free(&grammar);
    pt_token_tree_free(tree);
    pt_tokenizer_close(tokenizer);
    pt_gguf_close(file);
}

int main(void) {
    const struct CMUnitTest tests[] = {SCRATCH_TEST(random_texts_follow_a_schema)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
