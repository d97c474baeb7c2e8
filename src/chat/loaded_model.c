#include "chat/loaded_model.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "tune/open.h"

enum { READ_AHEAD_STEP = 128 }; // The most tokens whose reading a request can interrupt.

pt_loaded_model *pt_loaded_model_open(const pt_model_file *file, const pt_runner_options *options,
                                      const pt_progress *progress, pt_error *error) {
    pt_loaded_model *model = pt_allocate(1, sizeof *model, error);
    if (!model)
        return NULL;
    pt_model_file kept = *file;
    kept.name = model->name = strdup(file->name);
    if (!model->name || stat(file->path.text, &model->file) != 0)
        pt_error_set_errno(error, "cannot load %s", file->path.text);
    else
        model->engine =
            pt_open_model(&model->setup, &kept, &options->overrides,
                          pt_fit_leeway_of(&options->overrides), options->notes, progress, error);
    if (!model->engine) {
        pt_loaded_model_close(model);
        return NULL;
    }
    if (options->saves_state)
        model->states = pt_saved_states_open(model->engine, &model->setup);
    return model;
}

void pt_loaded_model_close(pt_loaded_model *model) {
    if (!model)
        return;
    pt_saved_states_keep(&model->states, true, NULL);
    pt_chat_format_free(model->format);
    pt_engine_close(model->engine);
    free(model->name);
    free(model);
}

bool pt_loaded_model_fall_back(pt_loaded_model *model, const pt_runner_options *options,
                               const pt_progress *progress, pt_error *error) {
    pt_engine_close(model->engine);
    model->states = (pt_saved_states){0};
    model->engine = pt_open_on_cpu(&model->setup, error, options->notes, progress, error);
    if (model->engine && options->saves_state)
        model->states = pt_saved_states_open(model->engine, &model->setup);
    return model->engine != NULL;
}

bool pt_loaded_model_is_at(const pt_loaded_model *model, const char *path) {
    struct stat now;
    return stat(path, &now) == 0 && now.st_dev == model->file.st_dev &&
           now.st_ino == model->file.st_ino && now.st_size == model->file.st_size &&
           !pt_is_earlier(model->file.st_ctim, now.st_ctim);
}

bool pt_loaded_model_view(pt_loaded_model *model, pt_window *window, const pt_chat *chat,
                          bool may_drop, pt_error *error) {
    *window = (pt_window){0};
    if (!model->format)
        model->format = pt_chat_format_of_model(model->setup.model.path.text, error);
    return model->format &&
           pt_window_open(window, model->engine, model->format, chat, may_drop, error);
}

static bool view_with_message(pt_loaded_model *model, pt_window *window, pt_chat chat,
                              const char *text, pt_error *error) {
    chat.messages = chat.messages ? json_copy(chat.messages) : json_array();
    bool viewed = json_array_append_new(chat.messages,
                                        json_pack("{ssss}", "role", "user", "content", text)) == 0
                      ? pt_loaded_model_view(model, window, &chat, true, error)
                      : PT_FAIL(error, "out of memory for a conversation");
    json_decref(chat.messages);
    return viewed;
}

static bool read_start(pt_loaded_model *model, pt_tokens start, bool has_tools,
                       const pt_progress *progress, pt_error *error) {
    pt_saved_states_turn_to(&model->states, start, has_tools, progress);
    pt_generation reading = {.decoding.sampling = PT_DEFAULT_SAMPLING};
    for (size_t read = pt_engine_reusable(model->engine, start); read < start.count;) {
        read = pt_min(read + READ_AHEAD_STEP, start.count);
        reading.prompt = pt_tokens_slice(start, 0, read);
        if (!pt_engine_generate(model->engine, &reading, progress, &(pt_generation_report){0},
                                error))
            return false;
    }
    return true;
}

bool pt_loaded_model_read_ahead(pt_loaded_model *model, const pt_chat *chat,
                                const pt_progress *progress, pt_error *error) {
    pt_window one = {0};
    pt_window other = {0};
    bool read =
        view_with_message(model, &one, *chat, "A", error) &&
        view_with_message(model, &other, *chat, "z", error) &&
        read_start(model,
                   pt_tokens_slice(one.tokens, 0, pt_tokens_shared(one.tokens, other.tokens)),
                   json_array_size(chat->tools) > 0, progress, error);
    pt_window_free(&one);
    pt_window_free(&other);
    return read;
}

bool pt_loaded_model_count(pt_loaded_model *model, const pt_chat *chat, size_t *tokens,
                           size_t *dropped, pt_error *error) {
    pt_window window = {0};
    bool viewed = view_with_message(model, &window, *chat, "A", error);
    *tokens = window.tokens.count;
    *dropped = window.dropped;
    pt_window_free(&window);
    return viewed;
}
