#include "text/grammar/interner.h"

#include <stdlib.h>
#include <xxhash.h>

enum { FIRST_SLOTS = 256, MOST_SLOTS_PER_ENTRY = 4 };

bool pt_word_stack_open(pt_word_stack *stack, size_t most_words, pt_error *error) {
    *stack = (pt_word_stack){0};
    if (!pt_pages_allocate(&stack->pages, most_words * sizeof *stack->items, "a grammar", error))
        return false;
    stack->items = (uint32_t *)stack->pages.data;
    return true;
}

void pt_word_stack_close(pt_word_stack *stack) {
    pt_pages_free(&stack->pages);
}

void pt_push_all(pt_word_stack *stack, pt_words words) {
    for (size_t i = 0; i < words.count; i++)
        pt_push(stack, words.items[i]);
}

static int compare_words(const void *a, const void *b) {
    uint32_t left = *(const uint32_t *)a;
    uint32_t right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

void pt_make_set_from(pt_word_stack *stack, size_t start) {
    qsort(stack->items + start, stack->count - start, sizeof *stack->items, compare_words);
    pt_words sorted = pt_pop_from(stack, start);
    for (size_t i = 0; i < sorted.count; i++)
        if (i == 0 || sorted.items[i] != stack->items[stack->count - 1])
            pt_push(stack, sorted.items[i]);
}

bool pt_interner_open(pt_interner *interner, size_t most_entries, size_t most_words,
                      size_t note_count, pt_error *error) {
    *interner = (pt_interner){.note_count = note_count};
    size_t most_slots = FIRST_SLOTS + MOST_SLOTS_PER_ENTRY * most_entries;
    if (!pt_word_stack_open(&interner->words, most_words, error) ||
        !pt_word_stack_open(&interner->starts, most_entries + 1, error) ||
        !pt_word_stack_open(&interner->slots, most_slots, error))
        return false;
    pt_push(&interner->starts, 0);
    interner->slots.count = FIRST_SLOTS;
    return true;
}

void pt_interner_close(pt_interner *interner) {
    pt_word_stack_close(&interner->words);
    pt_word_stack_close(&interner->starts);
    pt_word_stack_close(&interner->slots);
}

// The slot that holds `key`, or the empty one where it belongs.
static uint32_t *find_slot(const pt_interner *interner, pt_words key) {
    size_t size = key.count * sizeof *key.items;
    uint32_t *slots = interner->slots.items;
    // The address is a seed that the grammar's writer does not know.
    for (uint64_t at = XXH3_64bits_withSeed(key.items, size, (uintptr_t)slots);; at++) {
        uint32_t *slot = &slots[at & (interner->slots.count - 1)];
        if (!*slot)
            return slot;
        pt_words held = pt_interned_key(interner, *slot - 1);
        if (held.count == key.count && memcmp(held.items, key.items, size) == 0)
            return slot;
    }
}

static void double_slots(pt_interner *interner) {
    memset(interner->slots.items, 0, interner->slots.count * sizeof *interner->slots.items);
    interner->slots.count *= 2;
    for (uint32_t i = 0; i < pt_interned_count(interner); i++)
        *find_slot(interner, pt_interned_key(interner, i)) = i + 1;
}

uint32_t pt_intern(pt_interner *interner, pt_words key) {
    uint32_t *slot = find_slot(interner, key);
    if (*slot)
        return *slot - 1;
    for (size_t i = 0; i < interner->note_count; i++)
        pt_push(&interner->words, 0);
    pt_push_all(&interner->words, key);
    if (!interner->words.full)
        pt_push(&interner->starts, (uint32_t)interner->words.count);
    interner->full = interner->words.full || interner->starts.full;
    if (interner->full)
        return 0;
    uint32_t count = *slot = (uint32_t)pt_interned_count(interner);
    if (2 * count > interner->slots.count)
        double_slots(interner);
    return count - 1;
}
