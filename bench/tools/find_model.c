// Prints the path of a MODEL, after writing it if it is a missing stand-in.
#include "store/model.h"

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: find_model MODEL\n", stderr);
        return 2;
    }
    pt_model_file model;
    pt_error error = {0};
    if (!pt_model_file_find(&model, argv[1], NULL, &error)) {
        fprintf(stderr, "find_model: %s\n", error.message);
        return 1;
    }
    puts(model.path.text);
    return 0;
}
