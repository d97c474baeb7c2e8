#include "device/foreground.h"

#include "base/numbers.h"
#include "device/system_files.h"

json_t *pt_foreground_json(const char *root) {
    // Android's "/foreground" is for apps that run a service, and may lack the biggest cores.
    static const char *const cpusets[] = {"/top-app", "/foreground", "/background", "/restricted"};
    for (size_t i = 0; i < PT_COUNT(cpusets); i++)
        if (pt_system_text_is(&(pt_system){.root = root}, "/proc/self", "cpuset", cpusets[i]))
            return json_boolean(i == 0);
    return json_null();
}
