#include "text/merger.h"

#include <stdlib.h>

#include "text/utf8.h"

// Two neighbours as they were when queued; either may have joined another since.
typedef struct pt_pair {
    float rank;
    uint32_t start;
    uint32_t end;
} pt_pair;

static bool goes_before(pt_pair a, pt_pair b) {
    return a.rank < b.rank || (a.rank == b.rank && a.start < b.start);
}

static void push(pt_merger *merger, pt_pair pair) {
    size_t at = merger->heap_size++;
    for (; at > 0 && goes_before(pair, merger->heap[(at - 1) / 2]); at = (at - 1) / 2)
        merger->heap[at] = merger->heap[(at - 1) / 2];
    merger->heap[at] = pair;
}

static pt_pair pop(pt_merger *merger) {
    pt_pair *heap = merger->heap;
    pt_pair first = heap[0];
    pt_pair last = heap[--merger->heap_size];
    size_t at = 0;
    for (size_t child = 1; child < merger->heap_size; at = child, child = (2 * at) + 1) {
        child += child + 1 < merger->heap_size && goes_before(heap[child + 1], heap[child]);
        if (!goes_before(heap[child], last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

void pt_merger_free(pt_merger *merger) {
    free(merger->ends);
    free(merger->starts);
    free(merger->heap);
    *merger = (pt_merger){0};
}

static bool make_room(pt_merger *merger, size_t size, pt_error *error) {
    if (size <= merger->capacity)
        return true;
    pt_merger_free(merger);
    merger->ends = pt_allocate(size, sizeof *merger->ends, error);
    merger->starts = pt_allocate(size + 1, sizeof *merger->starts, error);
    // Each join takes one pair off the heap and puts at most two on it.
    merger->heap = pt_allocate(2 * size, sizeof *merger->heap, error);
    if (!merger->ends || !merger->starts || !merger->heap)
        return false;
    merger->capacity = size;
    return true;
}

typedef struct merging {
    pt_merger *merger;
    pt_span word;
    pt_pair_ranker *ranker;
    void *context;
} merging;

// Queues the two parts that meet at `border`, if they can join.
static void consider(const merging *job, uint32_t border) {
    if (border == 0 || border == job->word.size)
        return;
    pt_pair pair = {.start = job->merger->starts[border], .end = job->merger->ends[border]};
    pt_span text = {job->word.data + pair.start, pair.end - pair.start};
    if (job->ranker(job->context, text, border - pair.start, &pair.rank))
        push(job->merger, pair);
}

static void set_part(pt_merger *merger, uint32_t start, uint32_t end) {
    merger->ends[start] = end;
    merger->starts[end] = start;
}

bool pt_merge(pt_merger *merger, pt_span word, pt_pair_ranker *ranker, void *context,
              pt_error *error) {
    if (!make_room(merger, word.size, error))
        return false;
    merging job = {merger, word, ranker, context};
    for (uint32_t start = 0; start < word.size; start = merger->ends[start]) {
        set_part(merger, start, start + (uint32_t)pt_utf8_at(word, start).size);
        consider(&job, start);
    }
    while (merger->heap_size > 0) {
        pt_pair pair = pop(merger);
        uint32_t border = merger->ends[pair.start];
        if (border == 0 || border >= pair.end || merger->ends[border] != pair.end)
            continue;
        merger->ends[border] = 0;
        set_part(merger, pair.start, pair.end);
        consider(&job, pair.start);
        consider(&job, pair.end);
    }
    return true;
}
