#include "cli/bench_output.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "tune/samples.h"

static const char *state_of(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key)) ? "on" : "off";
}

static void print_in_cell(const char *text) {
    char cell[PATH_MAX];
    snprintf(cell, sizeof cell, "%s", text);
    pt_mask_controls(cell);
    for (const char *at = cell; *at; at++)
        printf(*at == '|' ? "\\%c" : "%c", *at);
}

static void print_markdown_speeds(const json_t *row, const json_t *side) {
    printf("| %-15s | %7.0f | %9.2f ± %-7.2f | %10.2f |", pt_json_text_at(row, "test"),
           pt_json_number_at(row, "n_threads"), pt_json_number_at(side, "avg_ts"),
           pt_json_number_at(side, "stddev_ts"), pt_json_number_at(side, "median_ts"));
}

static void print_markdown_peer(const json_t *row, const json_t *peer) {
    print_markdown_speeds(row, peer);
    printf(" %10.2fx | ", pt_json_number_at(peer, "median_ratio"));
    print_in_cell(pt_json_text_at(peer, "program"));
    printf(": flash attention %s, %s keys, %s values", state_of(peer, "flash_attn"),
           pt_json_text_at(peer, "type_k"), pt_json_text_at(peer, "type_v"));
    if (!json_is_null(json_object_get(peer, "repack")))
        printf(", repacking %s", state_of(peer, "repack"));
    puts(" |");
}

void cli_bench_print_markdown(json_t *row, bool first) {
    const json_t *peers = json_object_get(row, "against");
    bool compared = json_array_size(peers) > 0;
    if (first) {
        print_in_cell(pt_json_text_at(row, "model_filename"));
        printf("%s: %s, %.2f billion parameters, %.0f MB\n\n",
               json_is_true(json_object_get(row, "stand_in")) ? " (stand-in)" : "",
               pt_json_text_at(row, "model_type"), pt_json_number_at(row, "model_n_params") / 1e9,
               pt_json_number_at(row, "model_size") / 1e6);
        printf("| test            | threads |                 t/s | median t/s |%s engine |\n"
               "| --------------- | ------: | ------------------: | ---------: |%s ------ |\n",
               compared ? " ours / peer |" : "", compared ? " ----------: |" : "");
    }
    print_markdown_speeds(row, row);
    printf("%s ", compared ? "             |" : "");
    if (pt_json_text_at(row, "kernels")) {
        printf("palmtune: %s kernels", pt_json_text_at(row, "kernels"));
    } else {
        print_in_cell(pt_json_text_at(row, "backend"));
        printf(", flash attention %s", state_of(row, "flash_attn"));
    }
    printf(", %s cache |\n", pt_json_text_at(row, "type_k"));
    for (size_t i = 0; i < json_array_size(peers); i++)
        if (!pt_json_text_at(json_array_get(peers, i), "error"))
            print_markdown_peer(row, json_array_get(peers, i));
}

static const json_t *last_of(const json_t *list) {
    return json_array_get(list, json_array_size(list) - 1);
}

// A cell of a table, with a dash for null.
static void print_number(const json_t *object, const char *key, double scale, int width,
                         int decimals) {
    if (json_is_number(json_object_get(object, key)))
        printf(" %*.*f |", width, decimals, scale * pt_json_number_at(object, key));
    else
        printf(" %*s |", width, "-");
}

#define STRETCH_HEADING "  P50 ms |  P95 ms | watts | tokens/J |"
#define STRETCH_RULE " ------: | ------: | ----: | -------: |"

static void print_stretch(const json_t *stretch) {
    print_number(stretch, "p50_ms", 1, 7, 2);
    print_number(stretch, "p95_ms", 1, 7, 2);
    print_number(stretch, "watts", 1, 5, 2);
    print_number(stretch, "tokens_per_joule", 1, 8, 2);
    putchar('\n');
}

static void print_window(const json_t *window, double first_rate, const char *phase) {
    printf("| %-6s |", phase);
    print_number(window, "seconds", 1, 7, 1);
    print_number(window, "ts", 1, 8, 2);
    print_number(window, "ts", 100 / first_rate, 10, 0);
    print_number(json_object_get(window, "after"), "cpu_celsius", 1, 6, 1);
    print_number(json_object_get(window, "after"), "battery_celsius", 1, 10, 1);
    print_stretch(window);
}

static void print_curve(const json_t *row) {
    const json_t *windows = json_object_get(row, "windows");
    if (!windows)
        return;
    puts("\n| phase  | seconds |      t/s | % of first | CPU °C | battery °C |" STRETCH_HEADING "\n"
         "| ------ | ------: | -------: | ---------: | -----: | ---------: |" STRETCH_RULE);
    double first_rate = pt_json_number_at(json_array_get(windows, 0), "ts");
    for (size_t i = 0; i < json_array_size(windows); i++)
        print_window(json_array_get(windows, i), first_rate, "busy");
    print_window(json_object_get(row, "recovered"), first_rate, "rested");
    printf("\nIt ended at %.0f%% of its first speed, and had %.0f%% after a rest of %.0f s.\n",
           100 * pt_json_number_at(row, "sustained_ratio"),
           100 * pt_json_number_at(row, "recovered_ratio"), pt_json_number_at(row, "rest_seconds"));
}

static void print_warning(const char *figure, double spread) {
    if (spread > PT_MAX_SPREAD)
        printf("- Unsafe to publish: %s has a spread of %.0f%%, over the limit of %.0f%%.\n",
               figure, 100 * spread, 100 * PT_MAX_SPREAD);
}

static void print_costs(const json_t *row) {
    const char *kind = pt_json_text_at(row, "cold_start_kind");
    if (kind)
        printf("- Cold start: %.0f ms, %s.\n", pt_json_number_at(row, "cold_start_ms"),
               strcmp(kind, "storage") == 0   ? "reading the weights from storage"
               : strcmp(kind, "packing") == 0 ? "with packing the weights"
                                              : "with the files as the system had them cached");
    print_warning("the cold start", pt_json_number_at(row, "cold_start_spread"));
    if (pt_json_number_at(row, "peak_memory_bytes") > 0)
        printf("- Peak memory: %.0f MB.\n", pt_json_number_at(row, "peak_memory_bytes") / 1e6);
    if (pt_json_number_at(row, "pressure_bytes") > 0)
        printf("- Pressure: a load kept rewriting %.0f MB on %.0f of the cores.\n",
               pt_json_number_at(row, "pressure_bytes") / 1e6,
               pt_json_number_at(row, "pressure_threads"));
}

void cli_bench_print_details(const json_t *rows) {
    puts("\n| test            | spread % | first token ms |" STRETCH_HEADING "\n"
         "| --------------- | -------: | -------------: |" STRETCH_RULE);
    const char *no_power = NULL;
    size_t i;
    json_t *row;
    json_array_foreach(rows, i, row) {
        printf("| %-15s |", pt_json_text_at(row, "test"));
        print_number(row, "spread", 100, 8, 1);
        print_number(row, "first_token_ms", 1, 14, 1);
        print_stretch(row);
        no_power = no_power ? no_power : pt_json_text_at(row, "power_unavailable");
    }
    putchar('\n');
    json_array_foreach(rows, i, row) {
        print_warning(pt_json_text_at(row, "test"), pt_json_number_at(row, "spread"));
    }
    if (no_power)
        printf("- Energy is unavailable: %s.\n", no_power);
    print_costs(last_of(rows));
    print_curve(last_of(rows));
}

static void print_compared(const json_t *rows) {
    const json_t *last = last_of(rows);
    const char *quantization = pt_json_text_at(last, "quantization");
    const char *kind = pt_json_text_at(last, "cold_start_kind");
    printf("| %-7s |", quantization ? quantization : "-");
    print_number(last, "model_size", 1e-6, 7, 0);
    print_number(last, "peak_memory_bytes", 1e-6, 7, 0);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        printf(" %*.2f%s|", (int)strlen(pt_json_text_at(row, "test")) + 4,
               pt_json_number_at(row, "median_ts"),
               json_is_true(json_object_get(row, "unsafe_to_publish")) ? "!" : " ");
    }
    print_number(last, "cold_start_ms", 1, 13, 0);
    printf(" %-7s |", kind ? kind : "-");
    print_number(last, "perplexity", 1, 10, 3);
    putchar(' ');
    print_in_cell(pt_json_text_at(last, "model_filename"));
    puts(json_is_true(json_object_get(last, "stand_in")) ? " (stand-in) |" : " |");
}

void cli_bench_print_comparison(const json_t *models) {
    const json_t *tests = json_array_get(models, 0);
    fputs("\n| type    | size MB | peak MB |", stdout);
    for (size_t i = 0; i < json_array_size(tests); i++)
        printf(" %s t/s |", pt_json_text_at(json_array_get(tests, i), "test"));
    fputs(" cold start ms | from    | perplexity | model |\n| ------- | ------: | ------: |",
          stdout);
    for (size_t i = 0; i < json_array_size(tests); i++)
        printf(" %.*s---: |", (int)strlen(pt_json_text_at(json_array_get(tests, i), "test")),
               "--------------------------------");
    puts(" ------------: | ------- | ---------: | ----- |");
    for (size_t i = 0; i < json_array_size(models); i++)
        print_compared(json_array_get(models, i));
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

// Every field but lists and objects. `peer` is 0 for the row's own, which come first.
static void print_csv_fields(json_t *object, size_t peer, bool heading) {
    const char *separator = peer ? "," : "";
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        if (json_is_array(value) || json_is_object(value))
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
