#include "engine/common.h"

#include <xxhash.h>

#include "base/numbers.h"
#include "base/random.h"
#include "gguf/plan_reader.h"

static bool check_count(const char *what, size_t value, size_t most, pt_error *error) {
    if (value == 0 || value > most)
        return PT_FAIL(error, "the %s is %zu, and must be from 1 to %zu", what, value, most);
    return true;
}

static bool settle_team(pt_team *team, pt_error *error) {
    if (!check_count("number of threads", team->threads, PT_MAX_THREADS, error))
        return false;
    if (pt_cpu_set_count(&team->cpus) == 0)
        team->cpus = pt_cpu_set_allowed();
    // More threads than cores would only take turns.
    team->threads = pt_min(team->threads, pt_cpu_set_count(&team->cpus));
    return true;
}

bool pt_config_settle(pt_config *config, size_t trained_context, pt_error *error) {
    config->context = pt_config_context(config, trained_context);
    if (!check_count("context", config->context, PT_MAX_CONTEXT, error) ||
        !check_count("batch size", config->batch, PT_MAX_BATCH, error))
        return false;
    config->batch = pt_min(config->batch, config->context);
    return settle_team(&config->prefill, error) && settle_team(&config->decode, error);
}

pt_tokens pt_trial_tokens(const pt_trial *trial, size_t vocabulary, pt_error *error) {
    pt_tokens tokens = {.count = trial->depth + trial->prefill + trial->decode};
    tokens.items = pt_allocate(tokens.count, sizeof *tokens.items, error);
    pt_random random = {0};
    for (size_t i = 0; tokens.items && i < tokens.count; i++)
        tokens.items[i] = (pt_token)(pt_random_next(&random) % vocabulary);
    return tokens;
}

void pt_describe_tensors(const pt_gguf *file, double expert_share, pt_engine_info *info) {
    bool tied = !pt_gguf_find_tensor(file, "output.weight");
    for (size_t i = 0; i < pt_gguf_tensor_count(file); i++) {
        const pt_tensor *tensor = pt_gguf_tensor_at(file, i);
        uint64_t values = tensor->shape[0] * tensor->shape[1] * tensor->shape[2] * tensor->shape[3];
        double share = strstr(tensor->name, "_exps.") ? expert_share : 1;
        // A token reads one row of a table, unless that is the output matrix too.
        bool is_table = strcmp(tensor->name, "token_embd.weight") == 0
                            ? !tied
                            : strstr(tensor->name, "token_embd.") != NULL;
        info->parameters += values;
        info->weight_bytes += tensor->size;
        if (pt_is_in_drafting_layer(file, tensor))
            continue;
        if (!is_table)
            info->decode_bytes += (uint64_t)(share * (double)tensor->size);
        if (strncmp(tensor->name, "blk.", strlen("blk.")) == 0 && tensor->shape[1] > 1)
            info->prefill_products += (uint64_t)(share * (double)values);
    }
}

// Any write to a file changes its ctime, and a replacement is another inode.
uint64_t pt_model_file_key(const pt_gguf *file, uint64_t version) {
    const struct stat *status = &pt_gguf_mapping(file)->status;
    uint64_t facts[] = {version,
                        status->st_ino,
                        (uint64_t)status->st_size,
                        (uint64_t)status->st_mtim.tv_sec,
                        (uint64_t)status->st_mtim.tv_nsec,
                        (uint64_t)status->st_ctim.tv_sec,
                        (uint64_t)status->st_ctim.tv_nsec};
    return XXH3_64bits(facts, sizeof facts);
}
