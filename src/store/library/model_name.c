#include "store/library/model_name.h"

#include <ctype.h>

#include "base/numbers.h"

static const char suffix[] = ".gguf";

bool pt_has_gguf_suffix(pt_span name) {
    size_t size = strlen(suffix);
    return name.size > size &&
           pt_span_is_any_case((pt_span){name.data + name.size - size, size}, suffix);
}

pt_span pt_without_gguf_suffix(pt_span name) {
    if (pt_has_gguf_suffix(name))
        name.size -= strlen(suffix);
    return name;
}

// One word, such as Q4_K_M, IQ4_XS, BF16 or MXFP4.
static bool is_quantization(pt_span word) {
    static const char *const kinds[] = {"Q", "IQ", "TQ", "F", "BF", "FP", "MXFP"};
    for (size_t i = 0; i < word.size; i++)
        if (!isalnum((unsigned char)word.data[i]) && word.data[i] != '_')
            return false;
    for (size_t i = 0; i < PT_COUNT(kinds); i++) {
        size_t size = strlen(kinds[i]);
        if (word.size > size && strncasecmp(word.data, kinds[i], size) == 0 &&
            isdigit((unsigned char)word.data[size]))
            return true;
    }
    return false;
}

pt_model_name pt_model_name_split(pt_span name) {
    name = pt_without_gguf_suffix(name);
    for (size_t i = 1; i < name.size; i++) {
        pt_span rest = {name.data + i + 1, name.size - i - 1};
        if (strchr("-:._ ", name.data[i]) && is_quantization(rest))
            return (pt_model_name){{name.data, i}, rest};
    }
    return (pt_model_name){name, pt_span_of("")};
}

static bool same(pt_span left, pt_span right) {
    return left.size == right.size && strncasecmp(left.data, right.data, left.size) == 0;
}

bool pt_model_name_matches(pt_span name, pt_span wanted) {
    pt_model_name has = pt_model_name_split(name);
    pt_model_name wants = pt_model_name_split(wanted);
    return same(has.model, wants.model) &&
           (wants.quantization.size == 0 || same(has.quantization, wants.quantization));
}
