// Lets the Python tests call an engine: each line of JSON on standard input gets one in reply.
// tests/support/engines.py is the other end.
#include <pthread.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/numbers.h"
#include "engine/llamacpp/llamacpp.h"

enum { MOST = 8192 };

static pt_engine *engine;
static pt_llamacpp_build build;
static pt_error error;
static const json_t *call;
static json_t *answer;

static double real_or(const char *key, double fallback) {
    return pt_json_member(call, key) ? pt_json_number_at(call, key) : fallback;
}

static size_t count_or(const char *key, size_t fallback) {
    return (size_t)real_or(key, (double)fallback);
}

static bool flag(const char *key) {
    return json_is_true(json_object_get(call, key));
}

static void give(json_t *members) {
    json_object_update_new(answer, members);
}

static pt_tokens given_tokens(void) {
    static pt_token items[MOST];
    const json_t *list = json_object_get(call, "tokens");
    pt_tokens tokens = {items, pt_min(json_array_size(list), MOST)};
    for (size_t i = 0; i < tokens.count; i++)
        items[i] = (pt_token)json_integer_value(json_array_get(list, i));
    return tokens;
}

static void give_tokens(pt_tokens tokens) {
    json_t *list = json_array();
    for (size_t i = 0; i < tokens.count; i++)
        json_array_append_new(list, json_integer(tokens.items[i]));
    give(json_pack("{so}", "tokens", list));
}

static bool is_wanted(void *context, const char *task, double fraction) {
    (void)context;
    return !pt_span_is(pt_json_span_at(call, "cancel"), task) || fraction < real_or("cancel_at", 0);
}

static const pt_progress progress = {is_wanted, NULL};

static bool inspect(void) {
    if (!pt_llamacpp_inspect(&build, "test", pt_json_text_at(call, "server"),
                             pt_json_text_at(call, "workers"), &progress, &error))
        return false;
    json_t *devices = json_object();
    for (const pt_accelerator *at = build.devices; at < build.devices + build.device_count; at++)
        json_object_set_new(devices, at->name,
                            json_pack("[ssII]", pt_accelerator_kind_name(at->kind), at->description,
                                      (json_int_t)at->memory, (json_int_t)at->free_memory));
    give(json_pack("{ss so}", "version", build.version, "devices", devices));
    return true;
}

static bool find(void) {
    pt_llamacpp_place places[PT_MAX_FOUND_BUILDS];
    for (size_t i = 0, count = pt_llamacpp_find(places); i < count; i++)
        give(json_pack("{ss}", places[i].name, places[i].path.text));
    return true;
}

// On the build that was inspected, or else on the native engine.
static bool prepare(void) {
    const char *path = pt_json_text_at(call, "model");
    pt_llamacpp_source source = {path, &build, pt_json_text_at(call, "workers"),
                                 pt_json_text_at(call, "folder"), real_or("stall", 0)};
    engine =
        build.name[0]
            ? pt_llamacpp_engine_prepare(&source, &error)
            : pt_native_engine_prepare(&(pt_native_source){path, NULL, pt_memory_read}, &error);
    if (!engine)
        return false;
    const pt_engine_info *info = pt_engine_describe(engine);
    give(json_pack("{ss sI sI sI sI sI sI}", "architecture", info->architecture, "vocabulary",
                   (json_int_t)info->vocabulary, "parameters", (json_int_t)info->parameters,
                   "weight_bytes", (json_int_t)info->weight_bytes, "decode_bytes",
                   (json_int_t)info->decode_bytes, "kv_bytes", (json_int_t)info->kv_bytes_per_token,
                   "products", (json_int_t)info->prefill_products));
    return true;
}

static bool configure(void) {
    pt_config config = {.prefill.threads = 1,
                        .decode.threads = 1,
                        .kv_type = flag("q8") ? PT_KV_Q8 : PT_KV_F16,
                        .context = count_or("context", 128),
                        .batch = count_or("batch", 64),
                        .backend.layers = count_or("layers", PT_ALL_LAYERS),
                        .backend.flash_attention = flag("flash")};
    snprintf(config.backend.device, PT_MAX_NAME, "%s", pt_json_span_at(call, "device").data);
    if (!pt_cpu_set_parse(pt_json_span_at(call, "prefill_cpus").data, &config.prefill.cpus,
                          &error) ||
        !pt_cpu_set_parse(pt_json_span_at(call, "decode_cpus").data, &config.decode.cpus, &error))
        return false;
    pt_footprint needed = pt_engine_footprint(engine, &config);
    give(json_pack("{sI sI sI}", "weights", (json_int_t)needed.weights, "cache",
                   (json_int_t)needed.cache, "rest", (json_int_t)needed.rest));
    return pt_engine_configure(engine, &config, &error);
}

static bool load(void) {
    return pt_engine_load(engine, &progress, &error);
}

// The bytes of "plain" are flags.
static bool tokenize(void) {
    pt_encode_options options = {flag("add_special"), flag("parse_special"),
                                 (const uint8_t *)pt_json_text_at(call, "plain"),
                                 pt_json_span_at(call, "markup")};
    pt_tokens tokens;
    if (!pt_engine_tokenize(engine, pt_json_span_at(call, "text"), options, &tokens, &error))
        return false;
    give_tokens(tokens);
    free(tokens.items);
    return true;
}

static json_t *option_json(const pt_option *option) {
    json_t *bytes = json_array();
    for (size_t i = 0; i < option->piece.size; i++)
        json_array_append_new(bytes, json_integer((uint8_t)option->piece.data[i]));
    return json_pack("{si so sf}", "id", option->token, "bytes", bytes, "logprob", option->logprob);
}

static bool on_token(void *list, const pt_written *written) {
    json_t *alternatives = json_array();
    for (size_t i = 0; i < written->alternative_count; i++)
        json_array_append_new(alternatives, option_json(&written->alternatives[i]));
    json_t *entry = option_json(&written->chosen);
    json_object_update_new(
        entry, json_pack("{sb so}", "control", written->is_control, "top", alternatives));
    json_array_append_new(list, entry);
    return json_array_size(list) != count_or("stop_after", 0);
}

static bool generate(void) {
    pt_token_bias bias = {(pt_token)count_or("biased", 0), (float)real_or("bias", 0)};
    pt_sampling sampling = PT_DEFAULT_SAMPLING;
    sampling.temperature = (float)real_or("temperature", 0);
    sampling.presence_penalty = (float)real_or("presence_penalty", 0);
    sampling.seed = count_or("seed", 0);
    sampling.biases = &bias;
    sampling.bias_count = bias.bias != 0;
    json_t *written = json_array();
    give(json_pack("{so}", "written", written));
    pt_decoding decoding = {.max_tokens = count_or("max_tokens", 8),
                            .sampling = sampling,
                            .never_ends = flag("never_ends"),
                            .logprobs = pt_json_member(call, "alternatives"),
                            .alternatives = count_or("alternatives", 0)};
    pt_generation generation = {given_tokens(), decoding, pt_json_text_at(call, "grammar"),
                                on_token, written};
    pt_generation_report report;
    if (!pt_engine_generate(engine, &generation, &progress, &report, &error))
        return false;
    static const char *const finishes[] = {"end", "max_tokens", "context", "stopped"};
    give(json_pack("{ss sI sI sI}", "finish", finishes[report.finish], "reused",
                   (json_int_t)report.reused_tokens, "generated",
                   (json_int_t)report.generated_tokens, "decoded",
                   (json_int_t)report.decoded_tokens));
    return true;
}

static void on_logits(void *rows, size_t position, const float *logits) {
    json_t *row = json_array();
    for (size_t i = 0; i < pt_engine_describe(engine)->vocabulary; i++)
        json_array_append_new(row, json_real(logits[i]));
    json_array_append_new(rows, json_pack("[Io]", (json_int_t)position, row));
}

static bool score(void) {
    json_t *rows = json_array();
    give(json_pack("{so}", "rows", rows));
    pt_scoring scoring = {given_tokens(), count_or("first", 0), on_logits, rows};
    return pt_engine_score(engine, &scoring, &progress, &error);
}

static bool measure(void) {
    static double each[MOST];
    pt_trial trial = {count_or("depth", 0), count_or("prefill", 0),
                      pt_min(count_or("decode", 0), MOST), false, each};
    pt_trial_times times;
    if (!pt_engine_measure(engine, &trial, &progress, &times, &error))
        return false;
    give(json_pack("{sf sf so}", "prefill", times.prefill_seconds, "decode", times.decode_seconds,
                   "each", pt_json_reals(each, trial.decode)));
    return true;
}

static bool text(void) {
    give_tokens(pt_engine_text(engine));
    return true;
}

static bool save(void) {
    pt_new_file file;
    bool saved = pt_new_file_open(&file, pt_json_text_at(call, "path"), &error) &&
                 pt_engine_save_state(engine, file.stream, &progress, &error) &&
                 pt_new_file_commit(&file, &error);
    pt_new_file_discard(&file);
    return saved;
}

static bool restore(void) {
    pt_mapping file = {0};
    bool restored = pt_map_file(&file, pt_json_text_at(call, "path"), &error) &&
                    pt_engine_restore_state(engine, (pt_span){(const char *)file.data, file.size},
                                            SIZE_MAX, &error);
    pt_unmap_file(&file);
    return restored;
}

static bool relieve(void) {
    pt_memory memory = {.total_bytes = 1000, .available_bytes = count_or("available", 0)};
    give(json_pack("{sb}", "released", pt_engine_relieve(engine, memory) == PT_RELEASED_MODEL));
    return true;
}

static void *serve(void *unused) {
    static const struct {
        const char *name;
        bool (*run)(void);
    } calls[] = {{"inspect", inspect},     {"find", find},   {"prepare", prepare},
                 {"configure", configure}, {"load", load},   {"tokenize", tokenize},
                 {"generate", generate},   {"score", score}, {"measure", measure},
                 {"text", text},           {"save", save},   {"restore", restore},
                 {"relieve", relieve}};
    for (size_t i = 0; i < PT_COUNT(calls); i++)
        if (pt_span_is(pt_json_span_at(call, "call"), calls[i].name) && !calls[i].run())
            give(json_pack("{so}", "error",
                           pt_json_text(error.cancelled ? "cancelled" : error.message)));
    return unused;
}

// Each call has a thread of its own, which a child must outlive.
int main(void) {
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, stdin) > 0;) {
        json_t *parsed = json_loads(line, JSON_ALLOW_NUL, NULL);
        call = parsed;
        answer = json_object();
        pthread_t thread;
        if (pthread_create(&thread, NULL, serve, NULL) != 0 || pthread_join(thread, NULL) != 0 ||
            json_dumpf(answer, stdout, 0) != 0 || puts("") < 0 || fflush(stdout) != 0)
            abort();
        json_decref(answer);
        json_decref(parsed);
    }
    free(line);
    pt_engine_close(engine);
}
