// Numbers lists of words, so that equal lists get one number. Each container here reserves its
// greatest size at the start, so its words never move. Running out of room sticks.
#pragma once

#include "base/numbers.h"
#include "base/pages.h"

typedef struct pt_words {
    const uint32_t *items;
    size_t count;
} pt_words;

// A list that lasts to the end of the block.
#define PT_WORDS(...)                                                                              \
    ((pt_words){(const uint32_t[]){__VA_ARGS__}, PT_COUNT(((const uint32_t[]){__VA_ARGS__}))})

typedef struct pt_word_stack {
    pt_pages pages;
    uint32_t *items;
    size_t count;
    bool full;
} pt_word_stack;

bool pt_word_stack_open(pt_word_stack *stack, size_t most_words, pt_error *error);
void pt_word_stack_close(pt_word_stack *stack);

static inline void pt_push(pt_word_stack *stack, uint32_t word) {
    if (stack->count < stack->pages.size / sizeof word)
        stack->items[stack->count++] = word;
    else
        stack->full = true;
}

void pt_push_all(pt_word_stack *stack, pt_words words);

// Takes off the words from `start` on. They stay readable until the next push.
static inline pt_words pt_pop_from(pt_word_stack *stack, size_t start) {
    pt_words words = {stack->items + start, stack->count - start};
    stack->count = start;
    return words;
}

// Sorts the words from `start` on, and drops the repeated ones.
void pt_make_set_from(pt_word_stack *stack, size_t start);

typedef struct pt_interner {
    pt_word_stack words;  // Each entry's notes, then its key.
    pt_word_stack starts; // One more than there are entries.
    pt_word_stack slots;  // A hash table of numbers plus 1.
    size_t note_count;
    bool full;
} pt_interner;

// Each entry has `note_count` words for the caller, which start as 0. Close a zeroed interner
// whether or not this succeeds.
bool pt_interner_open(pt_interner *interner, size_t most_entries, size_t most_words,
                      size_t note_count, pt_error *error);
void pt_interner_close(pt_interner *interner);

// Numbers count up from 0, which is also the result when there is no room.
uint32_t pt_intern(pt_interner *interner, pt_words key);

static inline size_t pt_interned_count(const pt_interner *interner) {
    return interner->starts.count - 1;
}

static inline uint32_t *pt_interned_notes(const pt_interner *interner, uint32_t number) {
    return interner->words.items + interner->starts.items[number];
}

static inline pt_words pt_interned_key(const pt_interner *interner, uint32_t number) {
    const uint32_t *key = pt_interned_notes(interner, number) + interner->note_count;
    return (pt_words){key, (size_t)(pt_interned_notes(interner, number + 1) - key)};
}
