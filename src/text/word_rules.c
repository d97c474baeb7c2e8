// The patterns are those that the models were trained with. Only single characters repeat in them,
// so PCRE2 needs no stack however long a word is; and an alternative that fails after a long run
// is followed by one that takes the run, so the time is linear.
#include "base/numbers.h"
#include "text/words.h"

// Unicode's White_Space. PCRE2's \s also has U+180E.
#define SPACE "\\t-\\r\\x{85}\\p{Z}"
#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"

#define CONTRACTION "'s|'t|'re|'ve|'m|'ll|'d"
#define LEAD "[^\\r\\n\\p{L}\\p{N}]?"
#define SYMBOLS_BESIDE(letters) " ?[^" SPACE letters "\\p{N}]+"
#define SYMBOLS SYMBOLS_BESIDE("\\p{L}")
#define SPACES "[" SPACE "]+(?![^" SPACE "])|[" SPACE "]+" // The last goes with the next word.
#define LINES_OR_SPACES "[" SPACE "]*[\\r\\n]+|" SPACES

#define GPT2 CONTRACTION "| ?\\p{L}+| ?\\p{N}+|" SYMBOLS "|" SPACES
#define GPT4_OF(letters, number)                                                                   \
    "(?i:" CONTRACTION ")|" LEAD "[" letters "]+|" number                                          \
    "|" SYMBOLS_BESIDE(letters) "[\\r\\n]*|" LINES_OR_SPACES
#define GPT4(number) GPT4_OF("\\p{L}", number)
#define GPT4O(ending, number)                                                                      \
    LEAD UPPER "*" LOWER "+" ending "|" LEAD UPPER "+" LOWER "*" ending "|" number "|" SYMBOLS     \
               "[\\r\\n/]*|" LINES_OR_SPACES

static const pt_word_rules table[] = {
    {.names = {"gpt-2", "phi-2"}, .patterns = {GPT2}},
    {.names = {"smollm", "starcoder", "refact", "command-r", "exaone"},
     .patterns = {"\\p{N}", GPT2}},
    {.names = {"default"}, .patterns = {"[\\p{P}$+<=>^~|]+", GPT2, "\\p{N}+", "[0-9]{3}"}},
    {.names = {"llama-bpe", "llama3", "llama-v3", "falcon3", "falcon-h1", "pixtral", "midm-2.0",
               "lfm2"},
     .patterns = {GPT4("\\p{N}{1,3}")},
     .whole_words = true,
     .adds_bos = true},
    {.names = {"smaug-bpe", "dbrx"}, .patterns = {GPT4("\\p{N}{1,3}")}},
    {.names = {"qwen2", "deepseek-r1-qwen", "stablelm2", "megrez"}, .patterns = {GPT4("\\p{N}")}},
    {.names = {"qwen35"}, .patterns = {GPT4_OF("\\p{L}\\p{M}", "\\p{N}")}},
    {.names = {"gpt-4o", "llama4"}, .patterns = {GPT4O("(?i:" CONTRACTION ")?", "\\p{N}{1,3}")}},
    {.names = {"tekken"}, .patterns = {GPT4O("", "\\p{N}")}, .whole_words = true, .adds_bos = true},
};

const pt_word_rules *pt_word_rules_find(pt_span name) {
    for (const pt_word_rules *rules = table; rules < table + PT_COUNT(table); rules++)
        for (size_t i = 0; i < PT_COUNT(rules->names) && rules->names[i]; i++)
            if (pt_span_is(name, rules->names[i]))
                return rules;
    return NULL;
}
