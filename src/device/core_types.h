// What is known of each Arm core design. It orders clusters and corrects old kernels; it never
// picks a setting.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// The fields of an Arm core's identification register that name its design. All 0 elsewhere.
typedef struct pt_core_id {
    unsigned implementer;
    unsigned part;
    unsigned variant;
} pt_core_id;

typedef enum pt_core_class { PT_CORE_LITTLE, PT_CORE_BIG, PT_CORE_PRIME } pt_core_class;

typedef struct pt_core_type {
    const char *name;         // NULL for a design that is not listed,
    pt_core_class core_class; // which counts as big.
    bool has_dotprod;         // Known only for designs that are older than Linux's flag for it.
    bool lacks_fp16;          // Though it has been paired with cores that report it.
} pt_core_type;

pt_core_type pt_core_type_of(pt_core_id id);
