// The tokens are the 256 bytes, then words in order of length, then ChatML's control tokens.
#include "gguf/stand_in/vocabulary.h"

#include "base/numbers.h"
#include "gguf/spelling.h"

enum {
    LETTERS = 26,
    MAX_WORD = 8, // Enough for 2^32 tokens.
    MERGES_PER_WORD = 2,
    TEXT_PER_TOKEN = (1 + MERGES_PER_WORD) * (MAX_WORD + 2),
};

// A space, which only starts a word, then the letters from the commonest in English, since only
// the first words of the last length fit.
static const char alphabet[] = " etaoinshrdlcumwfgypbvkjxqz";

static const char *const control_tokens[] = {"<|endoftext|>", "<|im_start|>", "<|im_end|>"};

static const char chat_template[] =
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}";

typedef struct builder {
    pt_vocabulary_plan *vocabulary;
    char *end; // Of the text so far.
} builder;

static pt_span spell(builder *build, const char *word, size_t length) {
    pt_span spelled = {build->end,
                       pt_spell(PT_SPELLING_BYTE_LEVEL, (pt_span){word, length}, build->end)};
    build->end += spelled.size;
    return spelled;
}

static void add_token(pt_vocabulary_plan *vocabulary, pt_span text, pt_token_type type) {
    vocabulary->tokens[vocabulary->count] = text;
    vocabulary->types[vocabulary->count++] = (int32_t)type;
}

static void add_merge(builder *build, const char *word, size_t length, size_t split) {
    pt_span merge = spell(build, word, split);
    *build->end++ = ' ';
    merge.size += 1 + spell(build, word + split, length - split).size;
    build->vocabulary->merges[build->vocabulary->merge_count++] = merge;
}

// Every shorter word is a token already, so a word can be merged from any two parts.
static void add_word(builder *build, size_t length, size_t number) {
    char word[MAX_WORD];
    for (size_t i = length - 1; i > 0; i--, number /= LETTERS)
        word[i] = alphabet[1 + number % LETTERS];
    word[0] = alphabet[number];
    add_token(build->vocabulary, spell(build, word, length), PT_TOKEN_NORMAL);
    add_merge(build, word, length, length - 1);
    if (length > 2)
        add_merge(build, word, length, length / 2);
}

bool pt_stand_in_vocabulary(const pt_stand_in_shape *shape, pt_vocabulary_plan *vocabulary,
                            pt_error *error) {
    size_t size = shape->model.vocabulary;
    size_t first_control = size - PT_COUNT(control_tokens);
    int32_t end_of_text = (int32_t)first_control;
    *vocabulary = (pt_vocabulary_plan){
        .pre_tokenizer = shape->pre_tokenizer,
        .tokens = pt_allocate(size, sizeof(pt_span), error),
        .types = pt_allocate(size, sizeof(int32_t), error),
        .merges = pt_allocate(size * MERGES_PER_WORD, sizeof(pt_span), error),
        .text = pt_allocate(size, TEXT_PER_TOKEN, error),
        .special_ids = {[PT_SPECIAL_BOS] = end_of_text,
                        [PT_SPECIAL_EOS] = end_of_text + 2,
                        [PT_SPECIAL_UNKNOWN] = -1,
                        [PT_SPECIAL_PADDING] = -1},
        .add_bos = shape->add_bos,
        .chat_templates[PT_TEMPLATE_USUAL] = pt_span_of(chat_template),
    };
    if (!vocabulary->tokens || !vocabulary->types || !vocabulary->merges || !vocabulary->text)
        return false;
    builder build = {vocabulary, vocabulary->text};
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++)
        add_token(vocabulary, spell(&build, &(char){(char)byte}, 1), PT_TOKEN_NORMAL);
    size_t words = 1 + LETTERS;
    for (size_t length = 2; vocabulary->count < first_control; length++) {
        words *= LETTERS;
        for (size_t number = 0; number < words && vocabulary->count < first_control; number++)
            add_word(&build, length, number);
    }
    for (size_t i = 0; i < PT_COUNT(control_tokens); i++)
        add_token(vocabulary, pt_span_of(control_tokens[i]), PT_TOKEN_CONTROL);
    return true;
}
