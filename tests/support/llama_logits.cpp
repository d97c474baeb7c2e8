// Usage: llama_logits MODEL f32|f16|q8_0 < TOKENS > LOGITS
// Reads 32-bit tokens, and writes the floats that libllama gives after each of them.
#include <cstdio>
#include <string>
#include <vector>

#include "llama.h"

int main(int argc, char **argv) {
    std::vector<llama_token> tokens(512);
    tokens.resize(fread(tokens.data(), sizeof tokens[0], tokens.size(), stdin));
    llama_backend_init();
    llama_model *model =
        argc == 3 ? llama_model_load_from_file(argv[1], llama_model_default_params()) : nullptr;
    if (!model)
        return 1;
    std::string cache = argv[2];
    llama_context_params settings = llama_context_default_params();
    settings.n_threads = settings.n_threads_batch = 1;
    settings.type_k = settings.type_v = cache == "f32"   ? GGML_TYPE_F32
                                        : cache == "f16" ? GGML_TYPE_F16
                                                         : GGML_TYPE_Q8_0;
    if (cache == "f32")
        settings.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
    llama_context *context = llama_init_from_model(model, settings);
    std::vector<int8_t> wanted(tokens.size(), 1);
    llama_batch batch = llama_batch_get_one(tokens.data(), (int32_t)tokens.size());
    batch.logits = wanted.data();
    if (!context || llama_decode(context, batch) != 0)
        return 1;
    size_t count = tokens.size() * (size_t)llama_vocab_n_tokens(llama_model_get_vocab(model));
    return fwrite(llama_get_logits(context), sizeof(float), count, stdout) != count;
}
