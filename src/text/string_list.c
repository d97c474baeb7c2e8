#include "text/string_list.h"

#include <stdlib.h>
#include <xxhash.h>

enum { POSITION_BITS = 22, MAX_ITEMS = (1 << POSITION_BITS) - 1 };

static int32_t position_in(uint32_t slot) {
    return (int32_t)(slot & MAX_ITEMS) - 1;
}

// The slot that holds `text`, or the empty one where it belongs. The tag spares most comparisons,
// each of which would miss the cache twice.
static uint32_t *probe(const pt_string_list *list, pt_span text, uint32_t *tag) {
    // The seed changes from run to run, so that no file can be made of strings that collide.
    uint64_t hash = XXH3_64bits_withSeed(text.data, text.size, (uintptr_t)list->slots);
    *tag = (uint32_t)hash >> POSITION_BITS;
    size_t at = ((hash >> 32) * list->slot_count) >> 32;
    for (; list->slots[at]; at = at + 1 < list->slot_count ? at + 1 : 0) {
        if (list->slots[at] >> POSITION_BITS != *tag)
            continue;
        pt_span item = list->items[position_in(list->slots[at])];
        if (item.size == text.size && memcmp(item.data, text.data, text.size) == 0)
            break;
    }
    return &list->slots[at];
}

bool pt_string_list_load(pt_string_list *list, const pt_gguf *file, const char *key,
                         pt_error *error) {
    *list = (pt_string_list){0};
    if (!pt_gguf_get_strings(file, key, PT_REQUIRED, &list->items, &list->count, error))
        return false;
    if (list->count > MAX_ITEMS)
        return PT_FAIL(error, "%s: %s has %zu entries; the limit is %d", pt_gguf_path(file), key,
                       list->count, MAX_ITEMS);

    list->slot_count = (2 * list->count) + 1;
    list->slots = pt_allocate(list->slot_count, sizeof *list->slots, error);
    if (!list->slots)
        return false;
    for (uint32_t i = 0; i < list->count; i++) {
        uint32_t tag;
        uint32_t *slot = probe(list, list->items[i], &tag);
        if (!*slot)
            *slot = tag << POSITION_BITS | (i + 1);
    }
    return true;
}

void pt_string_list_free(pt_string_list *list) {
    free(list->items);
    free(list->slots);
}

size_t pt_string_list_bytes(const pt_string_list *list) {
    if (list->count == 0)
        return 0;
    pt_span last = list->items[list->count - 1];
    return list->count * sizeof *list->items + list->slot_count * sizeof *list->slots +
           (size_t)(last.data - list->items[0].data) + last.size;
}

int32_t pt_string_list_find(const pt_string_list *list, pt_span text) {
    uint32_t tag;
    return position_in(*probe(list, text, &tag));
}
