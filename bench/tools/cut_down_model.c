// Writes a stand-in with fewer layers and tokens than its shape has, small enough to emulate.
#include <stdlib.h>

#include "base/file.h"
#include "gguf/stand_in/stand_in.h"

static bool write_model(char **words, pt_error *error) {
    const pt_stand_in_shape *whole = pt_stand_in_find(pt_span_of(words[0]), error);
    const pt_type_mix *mix = whole ? pt_type_mix_find(pt_span_of(words[1]), error) : NULL;
    if (!mix)
        return false;
    pt_stand_in_shape shape = *whole;
    shape.model.layers = strtoul(words[2], NULL, 10);
    shape.model.vocabulary = strtoul(words[3], NULL, 10);
    if (shape.model.layers < 1 || shape.model.layers > whole->model.layers)
        return PT_FAIL(error, "%s cannot be cut down to \"%s\" layers", words[0], words[2]);
    if (shape.model.vocabulary < 259 || shape.model.vocabulary > whole->model.vocabulary)
        return PT_FAIL(error, "%s cannot be cut down to \"%s\" tokens", words[0], words[3]);
    return pt_stand_in_write(&shape, mix, words[4], NULL, error);
}

int main(int argc, char **argv) {
    if (argc != 6) {
        fputs("usage: cut_down_model SHAPE QUANT LAYERS TOKENS OUT.gguf\n", stderr);
        return 2;
    }
    pt_error error = {0};
    if (write_model(argv + 1, &error))
        return 0;
    fprintf(stderr, "cut_down_model: %s\n", error.message);
    return 1;
}
