#include "text/grammar/token_tree.h"

#include <stdlib.h>

#include "text/grammar/characters.h"

enum { MAX_TOKENS = (1 << 22) - 1, MAX_NODES = (1 << 24) - 1 };

#define NO_TOKEN UINT32_MAX

// From what patterns often ask for, to all that a JSON string holds with no escape. Regular
// expressions treat the line and paragraph separators apart.
#define BEYOND_ASCII 0x80, 0x2027, 0x202a, PT_LAST_CHARACTER
static const uint32_t lower_case[] = {'a', 'z'};
static const uint32_t letters[] = {'A', 'Z', 'a', 'z'};
static const uint32_t lower_case_words[] = {' ', ' ', 'a', 'z'};
static const uint32_t words[] = {' ', ' ', 'A', 'Z', 'a', 'z'};
static const uint32_t names[] = {'0', '9', 'A', 'Z', '_', '_', 'a', 'z'};
static const uint32_t any_words[] = {' ', ' ', 'A', 'Z', 'a', 'z', BEYOND_ASCII};
static const uint32_t unescaped[] = {' ', '!', '#', '[', ']', '~', BEYOND_ASCII};

#define ALPHABET(pairs) {pairs, PT_COUNT(pairs)}
const pt_words pt_alphabets[PT_ALPHABETS] = {
    ALPHABET(lower_case), ALPHABET(letters),   ALPHABET(lower_case_words), ALPHABET(words),
    ALPHABET(names),      ALPHABET(any_words), ALPHABET(unescaped),
};

// Tokens that agree in their first `depth` + 1 bytes.
typedef struct group {
    uint32_t first;
    uint32_t depth;
} group;

typedef struct builder {
    pt_token_tree *tree;
    uint32_t *next; // Links the tokens of a slice or group.
    group *groups;  // Those that have no node yet.
    size_t group_count;
    size_t node_count;
    uint32_t path[PT_MAX_PIECE_BYTES]; // The nodes whose end is not known yet.
    size_t path_size;
    uint32_t first_with_byte[256]; // NO_TOKEN between splits.
    uint8_t ascii_alphabets[0x80];
} builder;

static unsigned alphabets_with(uint32_t character) {
    unsigned bits = 0;
    for (unsigned i = 0; i < PT_ALPHABETS; i++)
        bits |= (unsigned)pt_pairs_hold(pt_alphabets[i], character) << i;
    return bits;
}

static size_t choose_slice(const builder *build, uint32_t token, pt_span piece) {
    unsigned fitting = ~0U;
    size_t length = 0;
    for (; piece.size > 0 && fitting; length++) {
        uint32_t character = pt_take_character(&piece);
        fitting &= character < 0x80 ? build->ascii_alphabets[character] : alphabets_with(character);
    }
    if (!fitting || length > PT_SLICED_LENGTH)
        return PT_ALPHABETS;
    size_t slice = (size_t)__builtin_ctz(fitting);
    pt_mask_add(build->tree->members[slice], token);
    pt_mask_add(build->tree->no_longer_than[length], token);
    return slice;
}

// Returns the size of all their pieces.
static size_t slice_tokens(builder *build, uint32_t firsts[PT_SLICES]) {
    pt_token_tree *tree = build->tree;
    for (uint32_t character = 0; character < 0x80; character++)
        build->ascii_alphabets[character] = (uint8_t)alphabets_with(character);
    size_t size = 0;
    for (uint32_t token = 0; token < pt_tokenizer_size(tree->tokenizer); token++) {
        pt_span piece = pt_tokenizer_piece(tree->tokenizer, (pt_token)token);
        if (pt_tokenizer_is_end(tree->tokenizer, (pt_token)token)) {
            pt_mask_add(tree->ends, token);
        } else if (piece.size > 0 && piece.size <= PT_MAX_PIECE_BYTES) {
            uint32_t *first = &firsts[choose_slice(build, token, piece)];
            build->next[token] = *first;
            *first = token;
            size += piece.size;
        }
    }
    for (size_t length = 1; length <= PT_SLICED_LENGTH; length++)
        for (size_t i = 0; i < tree->mask_words; i++)
            tree->no_longer_than[length][i] |= tree->no_longer_than[length - 1][i];
    return size;
}

// Groups linked tokens by their byte at `depth`. Returns one that has no such byte, or NO_TOKEN.
static uint32_t split(builder *build, uint32_t first, uint32_t depth) {
    uint8_t bytes[256];
    size_t byte_count = 0;
    uint32_t ending = NO_TOKEN;
    for (uint32_t token = first, next; token != NO_TOKEN; token = next) {
        next = build->next[token];
        pt_span piece = pt_tokenizer_piece(build->tree->tokenizer, (pt_token)token);
        if (piece.size > depth) {
            uint8_t byte = (uint8_t)piece.data[depth];
            if (build->first_with_byte[byte] == NO_TOKEN)
                bytes[byte_count++] = byte;
            build->next[token] = build->first_with_byte[byte];
            build->first_with_byte[byte] = token;
        } else if (ending == NO_TOKEN) {
            ending = token;
        } else { // The same piece again: a later sibling of the first.
            build->next[token] = NO_TOKEN;
            build->groups[build->group_count++] = (group){token, depth - 1};
        }
    }
    for (size_t i = 0; i < byte_count; i++) {
        build->groups[build->group_count++] = (group){build->first_with_byte[bytes[i]], depth};
        build->first_with_byte[bytes[i]] = NO_TOKEN;
    }
    return ending;
}

static void shorten_path(builder *build, size_t size) {
    while (build->path_size > size)
        build->tree->nodes[build->path[--build->path_size]].end = (uint32_t)build->node_count;
}

static void add_slice(builder *build, uint32_t first) {
    const pt_tokenizer *tokenizer = build->tree->tokenizer;
    split(build, first, 0);
    while (build->group_count > 0) {
        group tokens = build->groups[--build->group_count];
        shorten_path(build, tokens.depth);
        uint32_t ending = split(build, tokens.first, tokens.depth + 1);
        build->path[build->path_size++] = (uint32_t)build->node_count;
        build->tree->nodes[build->node_count++] = (pt_tree_node){
            .byte = (uint8_t)pt_tokenizer_piece(tokenizer, tokens.first).data[tokens.depth],
            .depth = tokens.depth,
            .token = (uint32_t)pt_min(ending, pt_tokenizer_size(tokenizer)),
        };
    }
    shorten_path(build, 0);
}

static bool allocate_masks(pt_token_tree *tree, pt_error *error) {
    tree->mask_words = pt_tokenizer_size(tree->tokenizer) / 32 + 1;
    size_t count = 1 + PT_COUNT(tree->members) + PT_COUNT(tree->no_longer_than);
    uint32_t *mask = tree->ends = pt_allocate(count * tree->mask_words, sizeof *mask, error);
    for (size_t i = 0; mask && i < PT_COUNT(tree->members); i++)
        tree->members[i] = mask += tree->mask_words;
    for (size_t i = 0; mask && i < PT_COUNT(tree->no_longer_than); i++)
        tree->no_longer_than[i] = mask += tree->mask_words;
    return mask != NULL;
}

static bool fill(builder *build, pt_error *error) {
    pt_token_tree *tree = build->tree;
    uint32_t firsts[PT_SLICES];
    memset(firsts, UINT8_MAX, sizeof firsts);
    memset(build->first_with_byte, UINT8_MAX, sizeof build->first_with_byte);
    size_t size = slice_tokens(build, firsts);
    if (pt_tokenizer_size(tree->tokenizer) > MAX_TOKENS || size > MAX_NODES)
        return PT_FAIL(error, "a grammar needs a vocabulary of at most %d tokens and %d bytes",
                       MAX_TOKENS, MAX_NODES);
    // Room for a node a byte. The pages that are not needed are never touched.
    if (!pt_pages_allocate(&tree->pages, (size + 1) * sizeof *tree->nodes, "a token tree", error))
        return false;
    tree->nodes = (pt_tree_node *)tree->pages.data;
    for (size_t slice = 0; slice < PT_SLICES; slice++) {
        add_slice(build, firsts[slice]);
        tree->slice_starts[slice + 1] = build->node_count;
    }
    return true;
}

pt_token_tree *pt_token_tree_create(const pt_tokenizer *tokenizer, pt_error *error) {
    pt_token_tree *tree = pt_allocate(1, sizeof *tree, error);
    if (!tree)
        return NULL;
    tree->tokenizer = tokenizer;
    builder build = {
        .tree = tree,
        .next = pt_allocate(pt_tokenizer_size(tokenizer), sizeof *build.next, error),
        .groups = pt_allocate(pt_tokenizer_size(tokenizer), sizeof *build.groups, error),
    };
    bool filled = build.next && build.groups && allocate_masks(tree, error) && fill(&build, error);
    free(build.next);
    free(build.groups);
    if (filled)
        return tree;
    pt_token_tree_free(tree);
    return NULL;
}

void pt_token_tree_free(pt_token_tree *tree) {
    if (!tree)
        return;
    pt_pages_free(&tree->pages);
    free(tree->ends);
    free(tree);
}
