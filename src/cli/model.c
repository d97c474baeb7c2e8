#include "cli/model.h"

#include "cli/console.h"

bool cli_find_model(pt_model_file *model, const char *name, pt_error *error) {
    if (!pt_model_file_find(model, name, &cli_progress, error))
        return false;
    if (model->stand_in)
        cli_note(PT_STAND_IN_NOTE, name);
    return true;
}
