// Nothing here sorts. A vectorized scan gathers the few tokens that can still win into a heap with
// the worst on top, and top-p and min-p then drop tokens from that end.
#include "engine/native/sampler.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"

enum { SCAN_BLOCK = 64 };

// A million tokens this far below the best logit weigh about a millionth as much, together.
static const float negligible_gap = 27;

typedef struct candidate {
    float logit;
    pt_token token;
} candidate;

struct pt_sampler {
    pt_sampling settings;
    size_t vocabulary;
    pt_random random;
    uint32_t *repeats; // For each token; all zero between calls.
    candidate *candidates;
    size_t count;
};

pt_sampler *pt_sampler_create(const pt_sampling *settings, size_t vocabulary, pt_error *error) {
    if (!pt_sampling_check(settings, vocabulary, error))
        return NULL;
    pt_sampler *sampler = pt_allocate(1, sizeof *sampler, error);
    if (!sampler)
        return NULL;
    *sampler = (pt_sampler){
        .settings = *settings,
        .vocabulary = vocabulary,
        .random = {settings->seed},
        .repeats = pt_allocate(vocabulary, sizeof *sampler->repeats, error),
        .candidates = pt_allocate(vocabulary, sizeof *sampler->candidates, error),
    };
    if (sampler->repeats && sampler->candidates)
        return sampler;
    pt_sampler_free(sampler);
    return NULL;
}

void pt_sampler_free(pt_sampler *sampler) {
    if (!sampler)
        return;
    free(sampler->repeats);
    free(sampler->candidates);
    free(sampler);
}

static void penalize(pt_sampler *sampler, float *logits, const pt_token *history, size_t count) {
    const pt_sampling *settings = &sampler->settings;
    size_t first = count - pt_min(count, settings->penalty_window);
    for (size_t i = first; i < count; i++)
        sampler->repeats[history[i]]++;
    for (size_t i = first; i < count; i++) {
        uint32_t repeats = sampler->repeats[history[i]];
        if (repeats == 0)
            continue;
        sampler->repeats[history[i]] = 0;
        float *logit = &logits[history[i]];
        *logit = *logit > 0 ? *logit / settings->repeat_penalty : *logit * settings->repeat_penalty;
        *logit -= ((float)repeats * settings->frequency_penalty) + settings->presence_penalty;
    }
}

static bool is_worse(candidate a, candidate b) {
    return a.logit < b.logit || (a.logit == b.logit && a.token > b.token);
}

// Puts `item` at `at`, or as far below as the heap's order asks.
static void sink(pt_sampler *sampler, size_t at, candidate item) {
    candidate *heap = sampler->candidates;
    for (size_t child = (2 * at) + 1; child < sampler->count; at = child, child = (2 * at) + 1) {
        child += child + 1 < sampler->count && is_worse(heap[child + 1], heap[child]);
        if (!is_worse(heap[child], item))
            break;
        heap[at] = heap[child];
    }
    heap[at] = item;
}

static void make_heap(pt_sampler *sampler) {
    for (size_t at = sampler->count / 2; at-- > 0;)
        sink(sampler, at, sampler->candidates[at]);
}

static bool any_reaches(const float *logits, float floor) {
    int reached = 0;
    for (size_t i = 0; i < SCAN_BLOCK; i++)
        reached |= logits[i] >= floor;
    return reached;
}

// An infinite logit counts as the largest finite one, so that differences stay numbers.
static float capped(float logit) {
    return logit > FLT_MAX ? FLT_MAX : logit;
}

// Keeps the `limit` best tokens that reach `floor`, which NaN never does.
static void gather(pt_sampler *sampler, const float *logits, float floor, size_t limit) {
    sampler->count = 0;
    for (size_t start = 0; start < sampler->vocabulary; start += SCAN_BLOCK) {
        size_t end = pt_min(start + SCAN_BLOCK, sampler->vocabulary);
        if (end - start == SCAN_BLOCK && !any_reaches(logits + start, floor))
            continue;
        for (size_t i = start; i < end; i++) {
            candidate item = {capped(logits[i]), (pt_token)i};
            if (!(item.logit >= floor))
                continue;
            if (sampler->count < limit) {
                sampler->candidates[sampler->count++] = item;
                if (sampler->count == limit)
                    make_heap(sampler);
            } else if (is_worse(sampler->candidates[0], item)) {
                sink(sampler, 0, item);
                floor = sampler->candidates[0].logit;
            }
        }
    }
}

static float best_logit(const pt_sampler *sampler) {
    float best = -FLT_MAX;
    for (size_t i = 0; i < sampler->count; i++)
        best = sampler->candidates[i].logit > best ? sampler->candidates[i].logit : best;
    return best;
}

// A token's weight is its probability over that of the best.
static double weight_of_candidates(const pt_sampler *sampler, float best) {
    double total = 0;
    for (size_t i = 0; i < sampler->count; i++)
        total += expf(sampler->candidates[i].logit - best);
    return total;
}

static double weight_of_all(const pt_sampler *sampler, const float *logits, float best) {
    double total = 0;
    for (size_t i = 0; i < sampler->vocabulary; i++)
        if (logits[i] >= best - negligible_gap)
            total += expf(capped(logits[i]) - best);
    return total;
}

// Without top-k, the other settings say how good a token must be. Returns the weight of them all
// if top-p needs it.
static double gather_unlimited(pt_sampler *sampler, const float *logits, float best) {
    const pt_sampling *settings = &sampler->settings;
    double total = settings->top_p < 1 ? weight_of_all(sampler, logits, best) : 0;
    // Tokens lighter than this cannot add up to the share that top-p drops.
    double outside_top_p = (1 - settings->top_p) * total / (double)sampler->vocabulary;
    float gap = -logf(fmaxf(settings->min_p, (float)outside_top_p));
    gap = fminf(gap, negligible_gap * settings->temperature);
    gather(sampler, logits, fmaxf(best - gap, -FLT_MAX), SIZE_MAX);
    return total;
}

// Top-p keeps a token while the better ones weigh less than its share of `total`.
static void drop_unlikely(pt_sampler *sampler, float best, double total) {
    const pt_sampling *settings = &sampler->settings;
    if (settings->top_p == 1 && settings->min_p == 0)
        return;
    make_heap(sampler);
    double better = weight_of_candidates(sampler, best);
    while (sampler->count > 1) {
        float weight = expf(sampler->candidates[0].logit - best);
        better -= weight;
        if (weight >= settings->min_p && (settings->top_p == 1 || better < settings->top_p * total))
            break;
        sampler->count--;
        sink(sampler, 0, sampler->candidates[sampler->count]);
    }
}

// `weights` is scratch memory for each candidate.
static pt_token draw(pt_sampler *sampler, float best, float *weights) {
    double total = 0;
    for (size_t i = 0; i < sampler->count; i++) {
        weights[i] = expf((sampler->candidates[i].logit - best) / sampler->settings.temperature);
        total += weights[i];
    }
    double target = pt_random_unit(&sampler->random) * total;
    size_t chosen = 0;
    for (double sum = weights[0]; sum <= target && chosen + 1 < sampler->count;)
        sum += weights[++chosen];
    return sampler->candidates[chosen].token;
}

pt_token pt_sampler_choose(pt_sampler *sampler, float *logits, const pt_token *history,
                           size_t history_count) {
    const pt_sampling *settings = &sampler->settings;
    for (size_t i = 0; i < settings->bias_count; i++)
        logits[settings->biases[i].token] += settings->biases[i].bias;
    penalize(sampler, logits, history, history_count);

    bool greedy = settings->temperature == 0;
    bool limited = settings->top_k > 0 && settings->top_k < sampler->vocabulary;
    gather(sampler, logits, -FLT_MAX, limited && !greedy ? settings->top_k : 1);
    if (greedy || sampler->count == 0) // With no usable logit, all tokens tie, and the first wins.
        return sampler->count > 0 ? sampler->candidates[0].token : 0;

    float best = best_logit(sampler);
    double total =
        limited ? weight_of_candidates(sampler, best) : gather_unlimited(sampler, logits, best);
    drop_unlikely(sampler, best, total);
    return draw(sampler, best, logits);
}

float pt_sampler_rank(pt_sampler *sampler, const float *logits, pt_token *likeliest,
                      size_t *count) {
    gather(sampler, logits, -FLT_MAX, pt_max(*count, 1));
    float best = best_logit(sampler);
    make_heap(sampler);
    *count = pt_min(*count, sampler->count);
    for (size_t left = *count; left > 0; left--) {
        likeliest[left - 1] = sampler->candidates[0].token;
        sink(sampler, 0, sampler->candidates[--sampler->count]);
    }
    return best + (float)log(weight_of_all(sampler, logits, best));
}
