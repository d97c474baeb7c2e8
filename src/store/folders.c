#include "store/folders.h"

#include <stdlib.h>

static const char *setting(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool find_xdg_folder(pt_path *folder, const char *variable, const char *under_home,
                            pt_error *error) {
    const char *base = setting(variable);
    if (base && base[0] == '/') // The specification says to ignore a relative path.
        return pt_path_format(folder, error, "%s/palmtune", base);
    const char *home = setting("HOME");
    if (!home)
        return PT_FAIL(error, "there is no folder for palmtune's data: set PALMTUNE_HOME or HOME");
    return pt_path_format(folder, error, "%s/%s/palmtune", home, under_home);
}

static bool find_roots(pt_path *data, pt_path *cache, pt_error *error) {
    const char *home = setting("PALMTUNE_HOME");
    if (home)
        return pt_path_format(data, error, "%s", home) &&
               pt_path_format(cache, error, "%s/cache", home);
    return find_xdg_folder(data, "XDG_DATA_HOME", ".local/share", error) &&
           find_xdg_folder(cache, "XDG_CACHE_HOME", ".cache", error);
}

bool pt_folders_find(pt_folders *folders, pt_error *error) {
    pt_path cache;
    return find_roots(&folders->data, &cache, error) &&
           pt_path_format(&folders->stand_ins, error, "%s/stand-ins", cache.text) &&
           pt_path_format(&folders->models, error, "%s/models", folders->data.text) &&
           pt_path_format(&folders->downloads, error, "%s/.downloads", folders->models.text) &&
           pt_path_format(&folders->states, error, "%s/states", cache.text) &&
           pt_path_format(&folders->packed, error, "%s/packed", cache.text);
}
