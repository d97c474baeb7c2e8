#include "cli/bench_output.h"

#include <math.h>

static void set_count(json_t *object, const char *key, uint64_t count) {
    json_object_set_new(object, key, json_integer((json_int_t)count));
}

static void set_text(json_t *object, const char *key, const char *text) {
    json_object_set_new(object, key, cli_json_text(text));
}

// Null when there is nothing to sum up.
static void set_summary(json_t *object, const char *key, double (*summary)(const pt_samples *),
                        const pt_samples *samples) {
    json_object_set_new(object, key, samples->count ? json_real(summary(samples)) : json_null());
}

static void add_rates(json_t *object, const pt_samples *rates) {
    set_summary(object, "avg_ts", pt_samples_mean, rates);
    set_summary(object, "stddev_ts", pt_samples_deviation, rates);
    set_summary(object, "median_ts", pt_samples_median, rates);
    json_object_set_new(object, "samples_ts", cli_json_reals(rates->values, rates->count));
}

static void add_times(json_t *row, const pt_samples *rates, size_t tokens) {
    pt_samples times = {0};
    json_t *list = json_array();
    for (size_t i = 0; i < rates->count; i++) {
        pt_samples_add(&times, 1e9 * (double)tokens / rates->values[i]);
        json_array_append_new(list, json_integer(llround(times.values[i])));
    }
    set_count(row, "avg_ns", (uint64_t)llround(pt_samples_mean(&times)));
    set_count(row, "stddev_ns", (uint64_t)llround(pt_samples_deviation(&times)));
    json_object_set_new(row, "samples_ns", list);
}

static json_t *describe_peer(const pt_peer *peer, const pt_peer_outcome *outcome,
                             const pt_samples *ours) {
    json_t *object = json_object();
    const pt_peer_settings *settings = &outcome->settings;
    set_text(object, "program", peer->program);
    set_text(object, "build_commit", outcome->last.build);
    json_object_set_new(object, "flash_attn", json_boolean(settings->flash_attention));
    json_object_set_new(object, "repack",
                        peer->repack_flag ? json_boolean(settings->repack) : json_null());
    set_text(object, "type_k", pt_kv_type_name(settings->keys));
    set_text(object, "type_v", pt_kv_type_name(settings->values));
    add_rates(object, &outcome->rates);
    pt_samples ratios = pt_samples_ratios(ours, &outcome->rates);
    set_summary(object, "median_ratio", pt_samples_median, &ratios);
    json_object_set_new(object, "ratios", cli_json_reals(ratios.values, ratios.count));
    json_object_set_new(object, "error",
                        ratios.count ? json_null() : cli_json_text(outcome->failure.message));
    return object;
}

static void add_model(json_t *row, const pt_model_file *model, const pt_engine_info *info) {
    set_text(row, "model_filename", model->name);
    set_text(row, "model_type", info->architecture);
    json_object_set_new(row, "stand_in", json_boolean(model->stand_in));
    set_count(row, "model_size", info->weight_bytes);
    set_count(row, "model_n_params", info->parameters);
    set_count(row, "decode_bytes", info->decode_bytes);
    set_count(row, "kv_bytes_per_token", info->kv_bytes_per_token);
    set_count(row, "prefill_products", info->prefill_products);
}

static void add_settings(json_t *row, const pt_setup *setup, const pt_bench *bench) {
    const pt_config *config = &setup->config;
    const pt_team *team = bench->test.trial.prefill ? &config->prefill : &config->decode;
    set_text(row, "kernels", pt_tier_name(config->tier));
    json_object_set_new(row, "tuned", json_boolean(setup->tuned));
    set_count(row, "n_batch", config->batch);
    set_count(row, "n_threads", team->threads);
    set_text(row, "cpus", pt_cpu_set_format(&team->cpus).text);
    json_object_set_new(row, "cores_refused",
                        json_boolean(pt_engine_describe(bench->engine)->cores_refused));
    set_text(row, "type_k", pt_kv_type_name(config->kv_type));
    set_text(row, "type_v", pt_kv_type_name(config->kv_type));
    set_count(row, "n_gpu_layers", 0);
    json_object_set_new(row, "flash_attn", json_true());
}

json_t *cli_bench_row(const pt_setup *setup, const pt_bench *bench, const pt_bench_result *result) {
    const pt_trial *trial = &bench->test.trial;
    const pt_topology *topology = &setup->device.topology;
    json_t *row = json_object();
    set_text(row, "version", PT_VERSION);
    set_text(row, "cpu_info", topology->clusters[topology->cluster_count - 1].core_type);
    add_model(row, &setup->model, pt_engine_describe(bench->engine));
    add_settings(row, setup, bench);
    set_text(row, "test", pt_bench_test_name(trial).text);
    set_count(row, "n_prompt", trial->prefill);
    set_count(row, "n_gen", trial->decode);
    set_count(row, "n_depth", trial->depth);
    json_object_set_new(row, "all_logits", json_boolean(trial->all_logits));
    add_times(row, &result->rates, trial->prefill + trial->decode);
    add_rates(row, &result->rates);
    json_t *peers = json_array();
    for (size_t i = 0; i < bench->peer_count; i++)
        json_array_append_new(peers,
                              describe_peer(&bench->peers[i], &result->peers[i], &result->rates));
    json_object_set_new(row, "against", peers);
    return row;
}

static const char *text_of(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static double number_of(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static const char *state_of(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key)) ? "on" : "off";
}

static void print_in_cell(const char *text) {
    for (; *text; text++)
        printf(*text == '|' ? "\\%c" : "%c", (unsigned char)*text < ' ' ? '?' : *text);
}

static void print_markdown_speeds(const json_t *row, const json_t *side) {
    printf("| %-15s | %7.0f | %9.2f ± %-7.2f | %10.2f |", text_of(row, "test"),
           number_of(row, "n_threads"), number_of(side, "avg_ts"), number_of(side, "stddev_ts"),
           number_of(side, "median_ts"));
}

static void print_markdown_peer(const json_t *row, const json_t *peer) {
    print_markdown_speeds(row, peer);
    printf(" %10.2fx | ", number_of(peer, "median_ratio"));
    print_in_cell(text_of(peer, "program"));
    printf(": flash attention %s, %s keys, %s values", state_of(peer, "flash_attn"),
           text_of(peer, "type_k"), text_of(peer, "type_v"));
    if (!json_is_null(json_object_get(peer, "repack")))
        printf(", repacking %s", state_of(peer, "repack"));
    puts(" |");
}

void cli_bench_print_markdown(json_t *row, bool first) {
    const json_t *peers = json_object_get(row, "against");
    bool compared = json_array_size(peers) > 0;
    if (first) {
        print_in_cell(text_of(row, "model_filename"));
        printf("%s: %s, %.2f billion parameters, %.0f MB\n\n",
               json_is_true(json_object_get(row, "stand_in")) ? " (stand-in)" : "",
               text_of(row, "model_type"), number_of(row, "model_n_params") / 1e9,
               number_of(row, "model_size") / 1e6);
        printf("| test            | threads |                 t/s | median t/s |%s engine |\n"
               "| --------------- | ------: | ------------------: | ---------: |%s ------ |\n",
               compared ? " ours / peer |" : "", compared ? " ----------: |" : "");
    }
    print_markdown_speeds(row, row);
    printf("%s palmtune: %s kernels, %s cache |\n", compared ? "             |" : "",
           text_of(row, "kernels"), text_of(row, "type_k"));
    for (size_t i = 0; i < json_array_size(peers); i++)
        if (!text_of(json_array_get(peers, i), "error"))
            print_markdown_peer(row, json_array_get(peers, i));
}

static void print_csv_value(const json_t *value) {
    const char *text = json_string_value(value);
    if (text) {
        // A spreadsheet would run a file name that starts like a formula.
        fputs(*text && strchr("=+-@\t\r", *text) ? "\"'" : "\"", stdout);
        for (; *text; text++)
            printf(*text == '"' ? "\"%c" : "%c", *text);
        putchar('"');
    } else if (!json_is_null(value)) {
        json_dumpf(value, stdout, JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
    }
}

// Every field but the lists. `peer` is 0 for the row's own, which come first.
static void print_csv_fields(json_t *object, size_t peer, bool heading) {
    const char *separator = peer ? "," : "";
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        if (json_is_array(value))
            continue;
        fputs(separator, stdout);
        separator = ",";
        if (!heading)
            print_csv_value(value);
        else if (peer)
            printf("peer%zu_%s", peer, key);
        else
            fputs(key, stdout);
    }
}

static void print_csv_line(json_t *row, bool heading) {
    const json_t *peers = json_object_get(row, "against");
    print_csv_fields(row, 0, heading);
    for (size_t i = 0; i < json_array_size(peers); i++)
        print_csv_fields(json_array_get(peers, i), i + 1, heading);
    putchar('\n');
}

void cli_bench_print_csv(json_t *row, bool first) {
    if (first)
        print_csv_line(row, true);
    print_csv_line(row, false);
}
