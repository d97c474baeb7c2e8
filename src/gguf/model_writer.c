#include "gguf/model_writer.h"

#include <stdlib.h>

#include "gguf/plan_writer.h"

enum { QUANTIZATION_VERSION = 2, ROWS_PER_REPORT = 1024 };

static void put_model(pt_gguf_writer *writer, const pt_model_source *source) {
    const pt_model_plan *model = source->model;
    pt_gguf_put_string(writer, "general.architecture", pt_span_of(model->family->architecture));
    pt_gguf_put_string(writer, "general.type", pt_span_of("model"));
    pt_gguf_put_string(writer, "general.name", pt_span_of(model->name));
    pt_gguf_put_u32(writer, "general.file_type", source->mix->file_type);
    pt_gguf_put_u32(writer, "general.quantization_version", QUANTIZATION_VERSION);
    if (source->is_stand_in)
        pt_gguf_put_bool(writer, PT_STAND_IN_KEY, true);
    pt_plan_write(writer, model);
}

static void put_vocabulary(pt_gguf_writer *writer, const pt_vocabulary_plan *vocabulary) {
    static const char *const special_keys[PT_SPECIAL_COUNT] = {
        [PT_SPECIAL_BOS] = "tokenizer.ggml.bos_token_id",
        [PT_SPECIAL_EOS] = "tokenizer.ggml.eos_token_id",
        [PT_SPECIAL_UNKNOWN] = "tokenizer.ggml.unknown_token_id",
        [PT_SPECIAL_PADDING] = "tokenizer.ggml.padding_token_id",
    };
    pt_gguf_put_string(writer, "tokenizer.ggml.model",
                       pt_span_of(!vocabulary->scores  ? "gpt2"
                                  : vocabulary->merges ? "gemma4"
                                                       : "llama"));
    pt_gguf_put_string(writer, "tokenizer.ggml.pre", pt_span_of(vocabulary->pre_tokenizer));
    pt_gguf_put_strings(writer, "tokenizer.ggml.tokens", vocabulary->tokens, vocabulary->count);
    pt_gguf_put_i32s(writer, "tokenizer.ggml.token_type", vocabulary->types, vocabulary->count);
    if (vocabulary->scores)
        pt_gguf_put_floats(writer, "tokenizer.ggml.scores", vocabulary->scores, vocabulary->count);
    if (vocabulary->merges)
        pt_gguf_put_strings(writer, "tokenizer.ggml.merges", vocabulary->merges,
                            vocabulary->merge_count);
    for (size_t i = 0; i < PT_SPECIAL_COUNT; i++)
        if (vocabulary->special_ids[i] >= 0)
            pt_gguf_put_u32(writer, special_keys[i], (uint32_t)vocabulary->special_ids[i]);
    pt_gguf_put_bool(writer, "tokenizer.ggml.add_bos_token", vocabulary->add_bos);
    pt_gguf_put_bool(writer, "tokenizer.ggml.add_eos_token", vocabulary->add_eos);
    pt_gguf_put_bool(writer, "tokenizer.ggml.add_space_prefix", vocabulary->add_space_prefix);
    if (vocabulary->composes_characters)
        pt_gguf_put_bool(writer, "tokenizer.ggml.normalizer.nfc", true);
    static const char *const template_keys[PT_TEMPLATE_USES] = {
        [PT_TEMPLATE_USUAL] = "tokenizer.chat_template",
        [PT_TEMPLATE_TOOLS] = "tokenizer.chat_template.tool_use"};
    for (size_t use = 0; use < PT_TEMPLATE_USES; use++)
        if (vocabulary->chat_templates[use].size)
            pt_gguf_put_string(writer, template_keys[use], vocabulary->chat_templates[use]);
}

typedef struct data_job {
    const pt_model_source *source;
    const pt_progress *progress;
    pt_gguf_writer *writer;
    size_t values_done;
    size_t values;
} data_job;

static bool put_rows(data_job *job, const pt_tensor_plan *tensor, void *data, size_t size,
                     pt_error *error) {
    const pt_model_source *source = job->source;
    const char *task = source->is_stand_in ? "writing the stand-in" : "converting";
    for (size_t row = 0; row < tensor->rows; row++) {
        double fraction = (double)job->values_done / (double)job->values;
        if (row % ROWS_PER_REPORT == 0 && !pt_progress_report(job->progress, task, fraction, error))
            return false;
        if (tensor->role == PT_TENSOR_ROPE_FACTORS)
            pt_plan_rope_factors(source->model, data);
        else if (!source->fill_row(source->context, tensor, row, data, error))
            return false;
        if (!pt_gguf_put_data(job->writer, data, size, error))
            return false;
        job->values_done += tensor->row_length;
    }
    return true;
}

static bool put_data(data_job *job, const pt_tensor_plan *tensor, pt_error *error) {
    size_t size = pt_type_bytes(tensor->type, tensor->row_length);
    void *data = pt_allocate(size, 1, error);
    pt_gguf_start_data(job->writer);
    bool written = data && put_rows(job, tensor, data, size, error);
    free(data);
    return written;
}

bool pt_write_model(const pt_model_source *source, const char *path, const pt_progress *progress,
                    pt_error *error) {
    pt_gguf_writer *writer = pt_gguf_writer_open(path, error);
    if (!writer)
        return false;
    put_model(writer, source);
    put_vocabulary(writer, source->vocabulary);
    data_job job = {.source = source, .progress = progress, .writer = writer};
    for (size_t i = 0; i < source->tensor_count; i++) {
        const pt_tensor_plan *tensor = &source->tensors[i];
        pt_gguf_put_tensor(writer, tensor->name, tensor->type, tensor->row_length, tensor->rows);
        job.values += tensor->row_length * tensor->rows;
    }
    bool written = true;
    for (size_t i = 0; written && i < source->tensor_count; i++)
        written = put_data(&job, &source->tensors[i], error);
    written = written && pt_gguf_writer_commit(writer, error);
    pt_gguf_writer_close(writer);
    return written;
}
