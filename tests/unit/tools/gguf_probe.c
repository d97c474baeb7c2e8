// Shows the Python tests what the program keeps to itself.
//
//     gguf_probe floats FILE         every tensor's values, as raw floats
//     gguf_probe types SHAPE QUANT   a stand-in's tensors and their types, without writing it
//     gguf_probe path SPEC FOLDER    writes a stand-in and prints its path
#include <stdlib.h>

#include "gguf/reader.h"
#include "gguf/stand_in/stand_in.h"
#include "store/stand_in.h"

static bool print_tensor(const pt_tensor *tensor, pt_error *error) {
    size_t count = tensor->shape[0] * tensor->shape[1] * tensor->shape[2] * tensor->shape[3];
    float *values = pt_allocate(count, sizeof *values, error);
    if (!values)
        return false;
    pt_type_to_floats(tensor->type, tensor->data, count, values);
    bool printed = fwrite(values, sizeof *values, count, stdout) == count ||
                   PT_FAIL_ERRNO(error, "cannot print");
    free(values);
    return printed;
}

static bool print_floats(const char *path, pt_error *error) {
    pt_gguf *file = pt_gguf_open(path, error);
    bool printed = file != NULL;
    for (size_t i = 0; printed && i < pt_gguf_tensor_count(file); i++)
        printed = print_tensor(pt_gguf_tensor_at(file, i), error);
    pt_gguf_close(file);
    return printed;
}

static bool print_types(const char *name, const char *quant, pt_error *error) {
    const pt_stand_in_shape *shape = pt_stand_in_find(pt_span_of(name), error);
    const pt_type_mix *mix = pt_type_mix_find(pt_span_of(quant), error);
    size_t count = 0;
    pt_tensor_plan *tensors = shape && mix ? pt_plan_tensors(&shape->model, &count, error) : NULL;
    if (!tensors)
        return false;
    for (size_t i = 0; i < count; i++)
        printf("%s %s\n", tensors[i].name,
               pt_type_name(pt_type_mix_choose(mix, &shape->model, &tensors[i])));
    free(tensors);
    return true;
}

static bool run(int count, char **words, pt_error *error) {
    pt_path path;
    if (count == 3 && strcmp(words[1], "floats") == 0)
        return print_floats(words[2], error);
    if (count == 4 && strcmp(words[1], "types") == 0)
        return print_types(words[2], words[3], error);
    if (count == 4 && strcmp(words[1], "path") == 0)
        return pt_stand_in_path(words[2], words[3], NULL, &path, error) && puts(path.text) >= 0;
    return PT_FAIL(error, "wrong usage");
}

int main(int argc, char **argv) {
    pt_error error;
    if (run(argc, argv, &error))
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
