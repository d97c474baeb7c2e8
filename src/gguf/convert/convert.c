#include "gguf/convert/convert.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "gguf/convert/config.h"
#include "gguf/convert/originals.h"
#include "gguf/convert/rope_config.h"
#include "gguf/convert/safetensors.h"
#include "gguf/convert/tokenizer.h"
#include "gguf/model_writer.h"
#include "gguf/quantize.h"

#define F16_MAX 65504.0F

enum { ROWS_KEPT_MAPPED = 4096 };

typedef struct conversion {
    pt_path folder; // Resolved, so that its last part is the model's name.
    json_t *config;
    pt_model_plan model;
    pt_folder_tokenizer tokenizer;
    pt_checkpoint *checkpoint;
    size_t tensor_count;
    pt_tensor_plan *tensors;
    pt_checkpoint_tensor *originals; // One for each of the tensors.
    float *original_row, *row;
} conversion;

static bool check_replaceable(const char *path, pt_error *error) {
    pt_mapping file;
    if (access(path, F_OK) != 0)
        return true;
    if (!pt_map_file(&file, path, error))
        return false;
    bool is_replaceable =
        file.size == 0 || (file.size >= 4 && memcmp(file.data, PT_GGUF_MAGIC, 4) == 0);
    pt_unmap_file(&file);
    return is_replaceable ||
           PT_FAIL(error, "%s exists and is not a GGUF file, so it is not replaced", path);
}

static bool read_folder(conversion *job, const char *folder, pt_error *error) {
    if (!realpath(folder, job->folder.text))
        return PT_FAIL_ERRNO(error, "cannot open %s", folder);
    job->config = pt_folder_read_json(folder, "config.json", error);
    if (!job->config || !pt_read_model_config(job->config, &job->model, error))
        return false;
    job->model.name = strrchr(job->folder.text, '/') + 1;
    job->checkpoint = pt_checkpoint_open(folder, error);
    if (!job->checkpoint)
        return false;
    job->model.has_output |= pt_checkpoint_has(job->checkpoint, "lm_head.weight");
    return pt_folder_tokenizer_read(&job->tokenizer, folder, job->config, job->model.vocabulary,
                                    error);
}

// Checkpoints still have the keys and values of layers that read another's.
static bool drop_unused_keys(conversion *job, pt_error *error) {
    size_t count;
    pt_tensor_plan *possible = pt_plan_possible_tensors(&job->model, &count, error);
    if (!possible)
        return false;
    for (const pt_tensor_plan *tensor = possible; tensor < possible + count; tensor++)
        if (!tensor->is_bias && pt_plan_layer(&job->model, tensor->layer).keeper != tensor->layer)
            pt_checkpoint_drop(job->checkpoint, tensor->transformers_name);
    free(possible);
    return true;
}

static bool match_tensors(conversion *job, const pt_type_mix *mix, pt_error *error) {
    job->tensors = pt_plan_tensors(&job->model, &job->tensor_count, error);
    job->originals = pt_allocate(job->tensor_count, sizeof *job->originals, error);
    if (!job->tensors || !job->originals)
        return false;
    size_t longest_row = 0;
    for (size_t i = 0; i < job->tensor_count; i++) {
        pt_tensor_plan *tensor = &job->tensors[i];
        tensor->type = pt_type_mix_choose(mix, &job->model, tensor);
        if (tensor->type == PT_TYPE_Q6_K) // Q4_0's output matrix. We have no quantizer for that.
            tensor->type = PT_TYPE_Q8_0;
        longest_row = pt_max(longest_row, tensor->row_length);
        if (tensor->role < PT_TENSOR_ROPE_FACTORS &&
            !pt_checkpoint_take(job->checkpoint, tensor->transformers_name, tensor->row_length,
                                tensor->rows, &job->originals[i], error))
            return false;
    }
    job->row = pt_allocate(longest_row, sizeof *job->row, error);
    job->original_row = pt_allocate(longest_row, sizeof *job->row, error);
    return job->row && job->original_row && drop_unused_keys(job, error) &&
           pt_checkpoint_check_all_taken(job->checkpoint, error);
}

static bool check_range(const pt_tensor_plan *tensor, const float *values, pt_error *error) {
    float limit = tensor->type == PT_TYPE_F32 ? FLT_MAX : F16_MAX;
    for (size_t i = 0; i < tensor->row_length; i++)
        if (!(fabsf(values[i]) <= limit))
            return PT_FAIL(error, "the tensor %s holds %g; weights must lie between %g and %g",
                           tensor->transformers_name, values[i], -limit, limit);
    return true;
}

static bool fill_row(void *context, const pt_tensor_plan *tensor, size_t row, uint8_t *data,
                     pt_error *error) {
    conversion *job = context;
    if (tensor->role > PT_TENSOR_ROPE_FACTORS) {
        bool read = pt_read_rope_factors(pt_text_config(job->config), tensor, job->row, error);
        pt_type_from_floats(tensor->type, job->row, tensor->row_length, data);
        return read;
    }
    const pt_checkpoint_tensor *original = &job->originals[tensor - job->tensors];
    size_t row_bytes = pt_type_bytes(original->type, tensor->row_length);
    pt_type_to_floats(original->type,
                      original->data + pt_original_row(&job->model, tensor, row) * row_bytes,
                      tensor->row_length, job->original_row);
    pt_translate_row(&job->model, tensor, job->original_row, job->row);
    if (!check_range(tensor, job->row, error))
        return false;
    pt_type_from_floats(tensor->type, job->row, tensor->row_length, data);
    // Lets go of the rows that are done, so that the resident size stays small.
    if ((tensor->rows - 1 - row) % ROWS_KEPT_MAPPED == 0)
        pt_release_mapped(original->file->data, original->file->size);
    return true;
}

static bool write_model(conversion *job, const pt_type_mix *mix, const char *path,
                        const pt_progress *progress, pt_error *error) {
    pt_model_source source = {
        .model = &job->model,
        .vocabulary = &job->tokenizer.vocabulary,
        .mix = mix,
        .tensors = job->tensors,
        .tensor_count = job->tensor_count,
        .fill_row = fill_row,
        .context = job,
    };
    return pt_write_model(&source, path, progress, error);
}

bool pt_convert(const char *folder, const char *path, pt_tensor_type type,
                const pt_progress *progress, pt_error *error) {
    if (type != PT_TYPE_F16 && type != PT_TYPE_Q8_0 && type != PT_TYPE_Q4_0)
        return PT_FAIL(error, "cannot convert to %s, only to F16, Q8_0 and Q4_0",
                       pt_type_name(type));
    const pt_type_mix *mix = pt_type_mix_find(pt_span_of(pt_type_name(type)), error);
    conversion job = {0};
    bool converted = mix && check_replaceable(path, error) && read_folder(&job, folder, error) &&
                     match_tensors(&job, mix, error) &&
                     write_model(&job, mix, path, progress, error);
    free(job.row);
    free(job.original_row);
    free(job.originals);
    free(job.tensors);
    pt_folder_tokenizer_free(&job.tokenizer);
    pt_checkpoint_close(job.checkpoint);
    json_decref(job.config);
    return converted;
}
