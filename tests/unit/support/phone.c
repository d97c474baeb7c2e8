#include "support/phone.h"

#include "support/check.h"

pt_cpu_set cpus_of(const char *list) {
    pt_cpu_set set;
    pt_error error;
    assert_succeeded(pt_cpu_set_parse(list, &set, &error), &error);
    return set;
}

pt_device phone_allowing(const char *allowed) {
    return (pt_device){
        .topology = {.clusters = {{.cpus = cpus_of("0-5"), .id = {0x41, 0xd46, 1}},
                                  {.cpus = cpus_of("6-7"), .id = {0x41, 0xd4d, 1}}},
                     .cluster_count = 2,
                     .present = cpus_of("0-7"),
                     .online = cpus_of("0-7")},
        .allowed = cpus_of(allowed),
        .features = PT_FEATURE_NEON | PT_FEATURE_DOTPROD | PT_FEATURE_I8MM,
    };
}
