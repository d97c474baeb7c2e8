#include "store/stand_in.h"

#include <strings.h>
#include <unistd.h>

#include "gguf/stand_in/stand_in.h"

static const char prefix[] = "shape:";

bool pt_is_stand_in(const char *model) {
    return strncasecmp(model, prefix, strlen(prefix)) == 0;
}

bool pt_stand_in_path(const char *spec, const char *folder, const pt_progress *progress,
                      pt_path *path, pt_error *error) {
    if (!pt_is_stand_in(spec))
        return PT_FAIL(error, "the stand-in \"%s\" must have the form shape:NAME:QUANT", spec);
    pt_span name = {.data = spec + strlen(prefix)};
    name.size = strcspn(name.data, ":");
    const char *quant = name.data[name.size] ? name.data + name.size + 1 : "Q4_0";
    const pt_stand_in_shape *shape = pt_stand_in_find(name, error);
    const pt_type_mix *mix = shape ? pt_type_mix_find(pt_span_of(quant), error) : NULL;
    if (!mix || !pt_path_format(path, error, "%s/%s-%s.gguf", folder, shape->model.name, mix->name))
        return false;
    pt_remove_abandoned_drafts(folder, ".gguf"); // One that was killed can have left gigabytes.
    if (access(path->text, F_OK) == 0)
        return true;
    return pt_make_folders(folder, error) &&
           pt_stand_in_write(shape, mix, path->text, progress, error);
}
