// A packed file is a header, then each matrix's chunks, then each matrix's panel scales.
#include "engine/native/weights.h"

#include <fcntl.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include "engine/common.h"
#include "engine/native/model_reader.h"
#include "engine/native/weight_cache.h"
#include "kernels/pack.h"

typedef struct header {
    alignas(PT_CACHE_LINE) uint64_t key;
    uint64_t checksum; // Of all that follows the header.
} header;

enum { CHECKED_PIECE = 1 << 20 };

typedef struct loader {
    pt_weights *weights;
    pt_model *model;
    const pt_gguf *file;
    uint64_t key;
    size_t size;
    pt_pool *pool;
    const pt_progress *progress;
    pt_error *error;
} loader;

static size_t scale_count(const pt_matrix *matrix) {
    return pt_groups_in(matrix->columns) * PT_CHUNK_ROWS;
}

// Returns the size of the whole. With no `data`, that is all it does.
static size_t place_matrices(pt_model *model, const uint8_t *data) {
    size_t at = sizeof(header);
    for (size_t i = 0; i < pt_model_linear_count(model); i++) {
        pt_matrix *matrix = &pt_model_linear(model, i)->matrix;
        matrix->chunks = data ? data + at : NULL;
        at += pt_matrix_chunks(matrix) * pt_chunk_bytes(matrix);
    }
    // The output matrix has none: logits always come from its exact weights.
    for (size_t i = 0; i + 1 < pt_model_linear_count(model); i++) {
        pt_matrix *matrix = &pt_model_linear(model, i)->matrix;
        if (!pt_layout_of(matrix->type).bits)
            continue;
        matrix->panel_scales = data ? (const float *)(data + at) : NULL;
        at += pt_matrix_chunks(matrix) * scale_count(matrix) * sizeof(float);
    }
    return at;
}

typedef struct packing {
    const pt_linear *linear;
    _Atomic(const pt_tensor *) *broken;
} packing;

// Each part of the file is released once it is packed, so the weights are never resident twice.
static void pack_chunk(const void *context, size_t chunk, size_t worker) {
    (void)worker;
    const packing *job = context;
    const pt_matrix *matrix = &job->linear->matrix;
    float *scales = (float *)matrix->panel_scales;
    const pt_tensor *tensor = &job->linear->source;
    if (!pt_pack_chunk(matrix, tensor->data, chunk,
                       (uint8_t *)matrix->chunks + chunk * pt_chunk_bytes(matrix),
                       scales ? scales + chunk * scale_count(matrix) : NULL))
        *job->broken = tensor;
    size_t size = PT_CHUNK_ROWS * pt_type_bytes(matrix->type, matrix->columns);
    pt_release_mapped(tensor->data + chunk * size, pt_min(size, tensor->size - chunk * size));
}

// Takes the pages that chunks share.
static void release_source(const void *context, size_t item, size_t worker) {
    (void)item, (void)worker;
    const pt_tensor *tensor = &((const pt_linear *)context)->source;
    pt_release_mapped(tensor->data, tensor->size);
}

static bool pack_into(const loader *job, uint8_t *data) {
    pt_prefer_huge_pages(data, job->size);
    job->weights->packed_now = true;
    place_matrices(job->model, data);
    size_t count = pt_model_linear_count(job->model);
    pt_step *steps = pt_allocate(2 * count, sizeof *steps, job->error);
    packing *parts = pt_allocate(count, sizeof *parts, job->error);
    _Atomic(const pt_tensor *) broken = NULL;
    size_t planned = 0;
    for (size_t i = 0; steps && parts && i < count; i++) {
        const pt_linear *linear = pt_model_linear(job->model, i);
        if (linear->matrix.rows == 0)
            continue;
        parts[i] = (packing){linear, &broken};
        steps[planned++] = (pt_step){
            .run = pack_chunk, .context = &parts[i], .items = pt_matrix_chunks(&linear->matrix)};
        steps[planned++] = (pt_step){.run = release_source, .context = linear, .items = 1};
    }
    pt_progress_part part = {job->progress, "packing the weights", 0, 1};
    bool packed = steps && parts && pt_pool_run(job->pool, steps, planned, &part, job->error);
    free(steps);
    free(parts);
    if (packed && broken)
        return pt_model_refuse_numbers(job->file, broken, job->error);
    return packed;
}

typedef struct summing {
    const uint8_t *data;
    size_t size;
    _Atomic uint64_t *sum;
} summing;

static void add_piece(const void *context, size_t piece, size_t worker) {
    (void)worker;
    const summing *job = context;
    size_t at = piece * CHECKED_PIECE;
    *job->sum += XXH3_64bits_withSeed(job->data + at, pt_min(CHECKED_PIECE, job->size - at), piece);
}

// This also pages the weights in, which the first token would otherwise wait for.
static bool find_checksum(const loader *job, const uint8_t *data, uint64_t *checksum) {
    _Atomic uint64_t sum = 0;
    summing body = {data + sizeof(header), job->size - sizeof(header), &sum};
    pt_step step = {
        .run = add_piece, .context = &body, .items = pt_divide_up(body.size, CHECKED_PIECE)};
    pt_progress_part part = {job->progress, "loading the weights", 0, 1};
    bool finished = pt_pool_run(job->pool, &step, 1, &part, job->error);
    *checksum = sum;
    return finished;
}

static bool map_cached(const loader *job, const char *path, bool verify) {
    pt_mapping *mapping = &job->weights->cached;
    if (!pt_map_file(mapping, path, job->error))
        return false;
    pt_prefer_huge_pages(mapping->data, mapping->size);
    const header *found = (const header *)mapping->data;
    uint64_t checksum;
    if (mapping->size != job->size || found->key != job->key ||
        (verify &&
         !(find_checksum(job, mapping->data, &checksum) && checksum == found->checksum))) {
        pt_unmap_file(mapping);
        return false;
    }
    job->weights->checksum = found->checksum;
    place_matrices(job->model, mapping->data);
    return true;
}

static bool write_cached(const loader *job, const char *path) {
    pt_new_file file;
    if (!pt_new_file_open(&file, path, job->error))
        return false;
    // With its blocks reserved, a write through the mapping cannot meet a full disk.
    int descriptor = fileno(file.stream);
    uint8_t *data = posix_fallocate(descriptor, 0, (off_t)job->size) == 0
                        ? mmap(NULL, job->size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0)
                        : MAP_FAILED;
    bool written = false;
    if (data != MAP_FAILED) {
        header *start = (header *)data;
        start->key = job->key;
        written = pack_into(job, data) && find_checksum(job, data, &start->checksum);
        munmap(data, job->size);
    }
    written = written && pt_new_file_commit(&file, job->error);
    pt_new_file_discard(&file);
    return written;
}

static bool load_through_cache(const loader *job, const char *folder) {
    pt_path path;
    if (!pt_weight_cache_path(folder, pt_gguf_path(job->file), &path, job->error))
        return false;
    if (map_cached(job, path.text, true)) {
        pt_cache_folder_note_use(pt_weight_cache(folder), path.text);
        return true;
    }
    if (job->error->cancelled)
        return false;
    unlink(path.text);
    return pt_cache_folder_make_room(pt_weight_cache(folder), job->size) &&
           write_cached(job, path.text) && map_cached(job, path.text, false);
}

size_t pt_weights_bytes(pt_model *model) {
    return place_matrices(model, NULL);
}

// The system cannot evict these pages, as it can a file's.
static bool load_in_memory(const loader *job, bool allowed) {
    if (!allowed)
        return PT_REFUSE(job->error, PT_CAUSE_DISK_FULL,
                         "the disk cannot take %.0f MB of packed weights, and too little memory is "
                         "free to keep them there: free some storage, or use a shorter context",
                         (double)job->size / 1e6);
    pt_pages *pages = &job->weights->in_memory;
    if (pt_pages_allocate(pages, job->size, "the weights", job->error) &&
        pack_into(job, pages->data) && find_checksum(job, pages->data, &job->weights->checksum))
        return true;
    pt_pages_free(pages);
    return false;
}

bool pt_weights_load(pt_weights *weights, pt_model *model, const pt_gguf *file,
                     pt_weights_room room, pt_pool *pool, const pt_progress *progress,
                     pt_error *error) {
    *weights = (pt_weights){0};
    loader job = {weights,
                  model,
                  file,
                  pt_model_file_key(file, PT_LAYOUT_VERSION),
                  place_matrices(model, NULL),
                  pool,
                  progress,
                  error};
    error->cancelled = false;
    // Reading the model's small tensors has brought in the pages around them.
    const pt_mapping *source = pt_gguf_mapping(file);
    pt_release_mapped(source->data, source->size);
    bool loaded = (room.cache_folder && load_through_cache(&job, room.cache_folder)) ||
                  (!error->cancelled && load_in_memory(&job, room.in_memory));
    pt_release_mapped(source->data, source->size);
    return loaded;
}

uint64_t pt_weights_identity(const pt_weights *weights, const pt_gguf *file) {
    const pt_mapping *whole = pt_gguf_mapping(file);
    size_t header_size = whole->size;
    uint64_t hash = weights->checksum;
    for (size_t i = 0; i < pt_gguf_tensor_count(file); i++) {
        const pt_tensor *tensor = pt_gguf_tensor_at(file, i);
        header_size = pt_min(header_size, (size_t)(tensor->data - whole->data));
        if (tensor->shape[1] == 1 || tensor->shape[0] <= PT_MAX_TAPS)
            hash = XXH3_64bits_withSeed(tensor->data, tensor->size, hash);
    }
    return XXH3_64bits_withSeed(whole->data, header_size, hash);
}

void pt_weights_free(pt_weights *weights) {
    pt_unmap_file(&weights->cached);
    pt_pages_free(&weights->in_memory);
}
