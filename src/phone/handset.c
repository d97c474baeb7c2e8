#include "phone/handset.h"

#include <stdlib.h>

#include "store/folders.h"

#define CAPTURE PT_PHONE_FOLDER "/capture"

static bool get_property(pt_adb *adb, const char *name, const pt_progress *progress,
                         pt_adb_answer *value, pt_error *error) {
    return pt_adb_ask_briefly(adb, PT_WORDS("getprop", name), progress, value, error);
}

// ro.soc.model came with Android 12.
static bool read_names(pt_handset *handset, pt_adb *adb, const pt_progress *progress,
                       pt_error *error) {
    return get_property(adb, "ro.product.manufacturer", progress, &handset->maker, error) &&
           get_property(adb, "ro.product.model", progress, &handset->model, error) &&
           get_property(adb, "ro.build.version.release", progress, &handset->android, error) &&
           get_property(adb, "ro.soc.model", progress, &handset->chip, error) &&
           (handset->chip.text[0] ||
            get_property(adb, "ro.board.platform", progress, &handset->chip, error));
}

static bool capture(pt_adb *adb, const pt_progress *progress, pt_error *error) {
    if (!pt_adb_do(adb, PT_WORDS("rm", "-rf", CAPTURE), progress, error))
        return false;
    if (pt_adb_do(adb, PT_WORDS(PT_PHONE_PROGRAM, "capture", CAPTURE), progress, error))
        return true;
    pt_adb_answer abi;
    if (!error->cancelled && get_property(adb, "ro.product.cpu.abi", progress, &abi, error))
        pt_error_prefix(error, "the program does not run on this %s phone", abi.text);
    return false;
}

static bool read_capture(pt_device *device, pt_adb *adb, const pt_progress *progress,
                         pt_error *error) {
    pt_folders folders;
    pt_path scratch;
    if (!pt_folders_find(&folders, error) || !pt_make_folders(folders.data.text, error) ||
        !pt_path_format(&scratch, error, "%s/phone-XXXXXX", folders.data.text))
        return false;
    if (!mkdtemp(scratch.text))
        return PT_FAIL_ERRNO(error, "cannot make a folder in %s", folders.data.text);
    char *output =
        pt_adb_command(adb, PT_WORDS("pull", CAPTURE, scratch.text), PT_ADB_BRIEF, progress, error);
    bool detected = output && pt_device_detect(
                                  device, pt_system_format("%s/capture", scratch.text).text, error);
    free(output);
    pt_remove_folder(scratch.text);
    return detected;
}

bool pt_handset_detect(pt_handset *handset, pt_adb *adb, const pt_progress *progress,
                       pt_error *error) {
    return read_names(handset, adb, progress, error) && capture(adb, progress, error) &&
           read_capture(&handset->device, adb, progress, error);
}

void pt_handset_describe(const pt_handset *handset, json_t *device) {
    const char *maker = handset->maker.text;
    const char *model = handset->model.text;
    bool has_maker = strncasecmp(model, maker, strlen(maker)) == 0;
    if (model[0])
        json_object_set_new(device, "name",
                            has_maker ? json_string(model) : json_sprintf("%s %s", maker, model));
    const char *chip = handset->chip.text[0] ? handset->chip.text : handset->device.topology.chip;
    json_object_set_new(device, "chip", pt_json_text(chip));
    json_object_set_new(device, "android", pt_json_text(handset->android.text));
}
