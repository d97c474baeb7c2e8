#include "device/peak_memory.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#include "device/system_files.h"

static double read_peak(void) {
    return 1024 * pt_system_field(&(pt_system){0}, "/proc/self", "status", "VmHWM", "kB");
}

pt_peak_memory pt_peak_memory_restart(void) {
    int descriptor = open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC);
    bool forgotten = descriptor >= 0 && write(descriptor, "5", 1) == 1;
    if (descriptor >= 0)
        close(descriptor);
    return (pt_peak_memory){forgotten ? 0 : read_peak()};
}

double pt_peak_memory_bytes(pt_peak_memory since) {
    double peak = read_peak();
    return peak > since.stale_bytes ? peak : NAN;
}
