#include "text/grammar/automaton.h"

#include "text/grammar/characters.h"

enum {
    MAX_STATES = UINT16_MAX,
    MAX_STATE_WORDS = 2 << 20,
    MAX_FRAMES = 1 << 19,
    MAX_WAYS = 1 << 15, // In which the next byte can be read.
    MAX_WORK = 20000000,
    CROWDED = 8, // One part in so many of a limit: the rest is room for a single mask.
};

// A frame's key. Its progress counts a sequence's items or a repeat's rounds.
enum { EXPRESSION, PROGRESS, PARENT, FRAME_WORDS };

enum { FINISHED }; // The frame under every stack.

bool pt_automaton_open(pt_automaton *automaton, const pt_grammar *grammar, pt_error *error) {
    *automaton = (pt_automaton){.grammar = grammar};
    // A frame's note is the last state that looked at it, and a state's whether it is complete.
    if (!pt_interner_open(&automaton->frames, MAX_FRAMES, MAX_FRAMES * (FRAME_WORDS + 1), 1,
                          error) ||
        !pt_interner_open(&automaton->states, MAX_STATES, MAX_STATE_WORDS, 1, error) ||
        !pt_word_stack_open(&automaton->open, MAX_FRAMES, error) ||
        !pt_word_stack_open(&automaton->waiting, 2 * MAX_WAYS, error) ||
        !pt_pages_allocate(&automaton->table, MAX_STATES * sizeof *automaton->next, "a grammar",
                           error))
        return false;
    automaton->next = (void *)automaton->table.data;
    pt_intern(&automaton->frames, PT_WORDS(PT_EMPTY, 0, FINISHED));
    pt_intern(&automaton->states, PT_WORDS(FINISHED, FINISHED));     // PT_STATE_UNKNOWN
    pt_intern(&automaton->states, pt_pop_from(&automaton->open, 0)); // PT_STATE_DEAD
    return true;
}

void pt_automaton_close(pt_automaton *automaton) {
    pt_interner_close(&automaton->frames);
    pt_interner_close(&automaton->states);
    pt_word_stack_close(&automaton->open);
    pt_word_stack_close(&automaton->waiting);
    pt_pages_free(&automaton->table);
}

static bool is_overrun(const pt_automaton *automaton) {
    return automaton->frames.full || automaton->states.full || automaton->open.full ||
           automaton->waiting.full || automaton->work > MAX_WORK;
}

bool pt_automaton_check(pt_automaton *automaton, pt_error *error) {
    if (is_overrun(automaton))
        return PT_REFUSE(error, PT_CAUSE_REQUEST,
                         "the grammar is too ambiguous to follow; the limits for one token are %d "
                         "readings of the text, %d states and %d steps",
                         MAX_WAYS, MAX_STATES, MAX_WORK);
    automaton->work = 0;
    return true;
}

static uint32_t frame_of(pt_automaton *automaton, pt_expression expression, uint32_t progress,
                         uint32_t parent) {
    automaton->work += 10; // It takes as long as that many tests of a byte.
    return pt_intern(&automaton->frames, PT_WORDS(expression, progress, parent));
}

// The state of the open frames.
static pt_state close_state(pt_automaton *automaton) {
    pt_make_set_from(&automaton->open, 0);
    uint32_t state = pt_intern(&automaton->states, pt_pop_from(&automaton->open, 0));
    return state == PT_STATE_UNKNOWN ? PT_STATE_DEAD : (pt_state)state;
}

pt_state pt_automaton_start(pt_automaton *automaton, pt_expression root) {
    pt_push(&automaton->open, frame_of(automaton, root, 0, FINISHED));
    return close_state(automaton);
}

static void enter(pt_automaton *automaton, pt_expression expression, uint32_t then) {
    if (pt_node_of(automaton->grammar, expression).kind == PT_RANGES)
        pt_push_all(&automaton->waiting, PT_WORDS(expression, then));
    else
        pt_push(&automaton->open,
                expression == PT_EMPTY ? then : frame_of(automaton, expression, 0, then));
}

// The last item of anything goes on from its parent, so right recursion does not grow the stack.
static void look_at(pt_automaton *automaton, const uint32_t *frame) {
    pt_node node = pt_node_of(automaton->grammar, frame[EXPRESSION]);
    uint32_t progress = frame[PROGRESS];
    uint32_t then = frame[PARENT];
    if (node.kind == PT_SEQUENCE) {
        if (progress + 1 < node.count)
            then = frame_of(automaton, frame[EXPRESSION], progress + 1, then);
        enter(automaton, node.items[progress], then);
    } else if (node.kind == PT_REPEAT) {
        if (progress >= node.min)
            pt_push(&automaton->open, then);
        progress += node.max != PT_UNBOUNDED || progress < node.min;
        if (progress < node.max)
            then = frame_of(automaton, frame[EXPRESSION], progress, then);
        enter(automaton, node.items[0], then);
    } else {
        automaton->work += node.count;
        for (size_t i = 0; i < node.count; i++)
            enter(automaton, node.items[i], then);
    }
}

static void find_waiting(pt_automaton *automaton, pt_state state) {
    pt_push_all(&automaton->open, pt_interned_key(&automaton->states, state));
    while (automaton->open.count > 0) {
        uint32_t frame = automaton->open.items[--automaton->open.count];
        uint32_t *seen_by = pt_interned_notes(&automaton->frames, frame);
        if (frame == FINISHED)
            *pt_interned_notes(&automaton->states, state) = true;
        else if (*seen_by != state && !is_overrun(automaton))
            look_at(automaton, pt_interned_key(&automaton->frames, frame).items);
        *seen_by = state;
    }
}

static pt_state state_after(pt_automaton *automaton, pt_words waiting, uint32_t byte) {
    automaton->work += waiting.count / 2;
    if (is_overrun(automaton))
        return PT_STATE_DEAD;
    for (size_t i = 0; i < waiting.count; i += 2)
        if (pt_pairs_hold(pt_set_pairs(automaton->grammar, waiting.items[i]), byte))
            pt_push(&automaton->open, waiting.items[i + 1]);
    return automaton->open.count ? close_state(automaton) : PT_STATE_DEAD;
}

void pt_automaton_expand(pt_automaton *automaton, pt_state state) {
    pt_state *row = automaton->next[state];
    if (row[0] != PT_STATE_UNKNOWN)
        return;
    find_waiting(automaton, state);
    pt_words waiting = pt_pop_from(&automaton->waiting, 0);
    bool differs[256 + 1] = {true}; // From the byte before.
    for (size_t i = 0; i < waiting.count; i += 2) {
        pt_words pairs = pt_set_pairs(automaton->grammar, waiting.items[i]);
        for (size_t j = 0; j < pairs.count; j += 2)
            differs[pairs.items[j]] = differs[pairs.items[j + 1] + 1] = true;
    }
    pt_state next = PT_STATE_DEAD;
    for (uint32_t byte = 0; byte < 256; byte++)
        row[byte] = next = differs[byte] ? state_after(automaton, waiting, byte) : next;
}

bool pt_automaton_is_complete(pt_automaton *automaton, pt_state state) {
    pt_automaton_expand(automaton, state);
    return *pt_interned_notes(&automaton->states, state);
}

static pt_state follow_ranges(pt_automaton *automaton, pt_state state, pt_node set) {
    pt_state end = pt_automaton_step(automaton, state, (uint8_t)set.items[0]);
    const pt_state *row = automaton->next[state];
    pt_state differences = 0;
    for (size_t i = 0; i < set.count; i += 2)
        for (size_t byte = set.items[i]; byte <= set.items[i + 1]; byte++)
            differences |= row[byte] ^ end;
    return differences ? PT_STATE_UNKNOWN : end;
}

pt_state pt_automaton_follow(pt_automaton *automaton, pt_state state, pt_expression expression) {
    pt_node node = pt_node_of(automaton->grammar, expression);
    if (node.kind == PT_RANGES)
        return follow_ranges(automaton, state, node);
    pt_state end = pt_automaton_follow(automaton, state, node.items[0]);
    for (size_t i = 1; i < node.count && end != PT_STATE_UNKNOWN; i++)
        if (node.kind == PT_SEQUENCE)
            end = pt_automaton_follow(automaton, end, node.items[i]);
        else if (pt_automaton_follow(automaton, state, node.items[i]) != end)
            end = PT_STATE_UNKNOWN;
    return end;
}

bool pt_automaton_is_crowded(const pt_automaton *automaton) {
    return pt_interned_count(&automaton->states) > MAX_STATES / CROWDED ||
           automaton->states.words.count > MAX_STATE_WORDS / CROWDED ||
           pt_interned_count(&automaton->frames) > MAX_FRAMES / CROWDED;
}

// A parent is older than its child, so one pass down marks the frames in use and one pass up copies
// them. Their notes serve as the marks, and then hold their new numbers.
static pt_state copy_state(const pt_automaton *old, pt_state state, pt_automaton *fresh) {
    const pt_interner *frames = &old->frames;
    uint32_t count = (uint32_t)pt_interned_count(frames);
    pt_words tops = pt_interned_key(&old->states, state);
    for (size_t i = 0; i < tops.count; i++)
        *pt_interned_notes(frames, tops.items[i]) = UINT32_MAX;
    for (uint32_t frame = count; frame-- > 0;)
        if (*pt_interned_notes(frames, frame) == UINT32_MAX)
            *pt_interned_notes(frames, pt_interned_key(frames, frame).items[PARENT]) = UINT32_MAX;
    *pt_interned_notes(frames, FINISHED) = FINISHED;
    for (uint32_t frame = 0; frame < count; frame++) {
        const uint32_t *key = pt_interned_key(frames, frame).items;
        uint32_t *note = pt_interned_notes(frames, frame);
        if (*note == UINT32_MAX)
            *note = frame_of(fresh, key[EXPRESSION], key[PROGRESS],
                             *pt_interned_notes(frames, key[PARENT]));
    }
    for (size_t i = 0; i < tops.count; i++)
        pt_push(&fresh->open, *pt_interned_notes(frames, tops.items[i]));
    return close_state(fresh);
}

bool pt_automaton_forget(pt_automaton *automaton, pt_state *kept, pt_error *error) {
    pt_automaton fresh;
    if (!pt_automaton_open(&fresh, automaton->grammar, error)) {
        pt_automaton_close(&fresh);
        return false;
    }
    *kept = copy_state(automaton, *kept, &fresh);
    pt_automaton_close(automaton);
    *automaton = fresh;
    return true;
}
