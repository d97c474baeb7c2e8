#include "tune/peer.h"

#include <assert.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/numbers.h"

// What follows `flag` where the help names it as a whole word, or NULL.
static const char *find_flag(const char *help, const char *flag) {
    for (const char *found = strstr(help, flag); found; found = strstr(found + 1, flag))
        if (found > help && found[-1] == ' ' && strchr(" ,\r\n", found[strlen(flag)]))
            return found + strlen(flag);
    return NULL;
}

static void learn_flags(pt_peer *peer, const char *help) {
    const char *flash = find_flag(help, "--flash-attn");
    if (flash) {
        bool numeric = strncmp(flash, " <0|1>", 6) == 0;
        peer->flash_values[0] = numeric ? "0" : "off";
        peer->flash_values[1] = numeric ? "1" : "on";
    }
    if (find_flag(help, "--repack"))
        peer->repack_flag = "--repack";
    else if (find_flag(help, "-rtr"))
        peer->repack_flag = "-rtr";
    if (find_flag(help, "--no-warmup")) {
        peer->no_warmup[0] = "--no-warmup";
    } else if (find_flag(help, "--warmup")) {
        peer->no_warmup[0] = "--warmup";
        peer->no_warmup[1] = "0";
    }
    peer->has_device = find_flag(help, "-dev");
    peer->has_depth = find_flag(help, "--n-depth");
    peer->has_generation_after_prompt = find_flag(help, "-gp");
}

static bool start(const pt_peer *peer, const char *const *words, const pt_progress *progress,
                  pt_process_result *result, pt_error *error) {
    return peer->host.run ? peer->host.run(peer->host.context, words, progress, result, error)
                          : pt_process_run(words, progress, result, error);
}

bool pt_peer_open_on(pt_peer *peer, pt_peer_host host, const char *program,
                     const pt_progress *progress, pt_error *error) {
    *peer = (pt_peer){.program = program, .host = host};
    pt_process_result help;
    if (!start(peer, (const char *[]){program, "--help", NULL}, progress, &help, error))
        return false;
    bool known =
        find_flag(help.output, "--n-prompt") ||
        pt_process_fail(&help, program, "does not answer --help as llama-bench does", error);
    learn_flags(peer, help.output);
    free(help.output);
    return known;
}

enum { MAX_WORDS = 40 };

typedef struct command {
    const char *words[MAX_WORDS];
    char numbers[MAX_WORDS][48];
    size_t count;
} command;

static void add(command *line, const char *flag, const char *value) {
    assert(line->count + 2 < MAX_WORDS);
    if (flag)
        line->words[line->count++] = flag;
    if (flag && value)
        line->words[line->count++] = value;
}

PT_PRINTF(3) static void add_numbers(command *line, const char *flag, const char *format, ...) {
    char *text = line->numbers[line->count];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof *line->numbers, format, arguments);
    va_end(arguments);
    add(line, flag, text);
}

static void add_trial(command *line, const pt_peer *peer, const pt_trial *trial) {
    bool after_prompt = trial->depth && !peer->has_depth;
    add_numbers(line, "-p", "%zu", trial->prefill);
    add_numbers(line, "-n", "%zu", after_prompt ? 0 : trial->decode);
    if (after_prompt)
        add_numbers(line, "-gp", "%zu,%zu", trial->depth, trial->decode);
    else if (trial->depth)
        add_numbers(line, "-d", "%zu", trial->depth);
}

// Every build warms decode up with one token, as we do. Some warm prefill up with only one too, so
// for that the test runs twice and the first is dropped.
static void add_warm_up(command *line, const pt_peer *peer, const pt_peer_test *test) {
    bool twice = test->warm_up && test->trial.prefill;
    add(line, "-r", twice ? "2" : "1");
    if (twice || !test->warm_up)
        add(line, peer->no_warmup[0], peer->no_warmup[1]);
}

static void compose(command *line, const pt_peer *peer, const pt_peer_test *test,
                    pt_peer_settings settings) {
    add(line, peer->program, NULL);
    add(line, "-m", test->model);
    add(line, "-o", "json");
    add(line, "-ngl", test->offload ? "999" : "0");
    add(line, peer->has_device && !test->offload ? "-dev" : NULL, "none");
    add_numbers(line, "-t", "%zu", test->threads);
    if (test->batch) {
        add_numbers(line, "-b", "%zu", test->batch);
        add_numbers(line, "-ub", "%zu", test->batch);
    }
    add_trial(line, peer, &test->trial);
    add_warm_up(line, peer, test);
    add(line, peer->flash_values[0] ? "-fa" : NULL, peer->flash_values[settings.flash_attention]);
    add(line, peer->repack_flag, settings.repack ? "1" : "0");
    add(line, "-ctk", pt_kv_type_name(settings.keys));
    add(line, "-ctv", pt_kv_type_name(settings.values));
}

// Builds print remarks in the middle of their JSON, so each field is read where it stands.
static json_t *find_field(const char *output, const char *label) {
    const char *found = strstr(output, label);
    return found ? json_loads(found + strlen(label), JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL)
                 : NULL;
}

static void read_text(const char *output, const char *label, char *text, size_t size) {
    json_t *field = find_field(output, label);
    if (json_is_string(field) && json_string_length(field) < size)
        snprintf(text, size, "%s", json_string_value(field));
    json_decref(field);
}

static void read_result(const char *output, pt_peer_result *result) {
    json_t *samples = find_field(output, "\"samples_ts\":");
    result->rate = json_number_value(json_array_get(samples, json_array_size(samples) - 1));
    json_decref(samples);
    read_text(output, "\"build_commit\":", result->build, sizeof result->build);
    read_text(output, "\"backends\":", result->backends, sizeof result->backends);
    read_text(output, "\"gpu_info\":", result->gpus, sizeof result->gpus);
}

static bool can_run(const pt_peer *peer, const pt_peer_test *test, pt_error *error) {
    if (strchr(test->model, ','))
        return PT_FAIL(error, "llama-bench cannot open %s, since it splits paths at commas",
                       test->model);
    if (test->trial.depth && !peer->has_depth &&
        (test->trial.prefill || !peer->has_generation_after_prompt))
        return PT_FAIL(error, "%s cannot time %s at a depth", peer->program,
                       test->trial.prefill ? "prefill" : "decode");
    return true;
}

bool pt_peer_measure(const pt_peer *peer, const pt_peer_test *test, pt_peer_settings settings,
                     const pt_progress *progress, pt_peer_result *result, pt_error *error) {
    *result = (pt_peer_result){0};
    command line = {0};
    compose(&line, peer, test, settings);
    pt_process_result run;
    if (!can_run(peer, test, error) || !start(peer, line.words, progress, &run, error))
        return false;
    read_result(run.output, result);
    bool measured = (run.status == 0 && result->rate > 0) ||
                    pt_process_fail(&run, peer->program, "gave no result", error);
    free(run.output);
    return measured;
}

typedef struct contest {
    pt_peer_settings leader;
    double rate; // 0 until some setting has worked.
} contest;

// False only when cancelled. A setting that fails leaves its reason in `error`.
static bool enter(contest *field, const pt_peer *peer, const pt_peer_test *test,
                  pt_peer_settings settings, const pt_progress *progress, pt_error *error) {
    pt_peer_result result;
    if (!pt_peer_measure(peer, test, settings, progress, &result, error))
        return !error->cancelled;
    if (result.rate > field->rate)
        *field = (contest){settings, result.rate};
    return true;
}

// Repacking changes only the matrix products, and the rest only attention. So repacking is settled
// first, at no depth, and five or six starts do for eight combinations.
bool pt_peer_find_best(const pt_peer *peer, const pt_peer_test *test, const pt_progress *progress,
                       pt_peer_settings *best, pt_error *error) {
    // Without flash attention, llama.cpp cannot quantize the values.
    static const pt_peer_settings attentions[] = {
        {.flash_attention = false, .keys = PT_KV_F16, .values = PT_KV_F16},
        {.flash_attention = false, .keys = PT_KV_Q8, .values = PT_KV_F16},
        {.flash_attention = true, .keys = PT_KV_F16, .values = PT_KV_F16},
        {.flash_attention = true, .keys = PT_KV_Q8, .values = PT_KV_Q8},
    };
    if (!can_run(peer, test, error))
        return false;
    pt_peer_test shallow = *test;
    shallow.trial.depth = 0;
    contest field = {.leader = attentions[0]};
    for (int repack = 0; repack <= 1 && peer->repack_flag; repack++)
        if (!enter(&field, peer, &shallow, (pt_peer_settings){.repack = repack}, progress, error))
            return false;
    bool repack = field.leader.repack;
    if (test->trial.depth)
        field.rate = 0;
    for (size_t i = field.rate > 0 ? 1 : 0; i < PT_COUNT(attentions); i++) {
        pt_peer_settings settings = attentions[i];
        settings.repack = repack;
        if ((peer->flash_values[0] || !settings.flash_attention) &&
            !enter(&field, peer, test, settings, progress, error))
            return false;
    }
    *best = field.leader;
    return field.rate > 0;
}
