#include "device/core_types.h"

#include "base/numbers.h"

enum { ARM = 0x41, HISILICON = 0x48, QUALCOMM = 0x51, SAMSUNG = 0x53 };

// A row holds from its variant on, until a later row for the same part takes over.
static const struct {
    pt_core_id id;
    pt_core_type type;
} designs[] = {
    {{ARM, 0xd03, 0}, {.name = "Cortex-A53", PT_CORE_LITTLE}},
    {{ARM, 0xd04, 0}, {.name = "Cortex-A35", PT_CORE_LITTLE}},
    {{ARM, 0xd05, 0}, {.name = "Cortex-A55", PT_CORE_LITTLE}},
    {{ARM, 0xd05, 1}, {.name = "Cortex-A55", PT_CORE_LITTLE, .has_dotprod = true}},
    {{ARM, 0xd07, 0}, {.name = "Cortex-A57", PT_CORE_BIG}},
    {{ARM, 0xd08, 0}, {.name = "Cortex-A72", PT_CORE_BIG}},
    {{ARM, 0xd09, 0}, {.name = "Cortex-A73", PT_CORE_BIG}},
    {{ARM, 0xd0a, 0}, {.name = "Cortex-A75", PT_CORE_BIG}},
    {{ARM, 0xd0a, 2}, {.name = "Cortex-A75", PT_CORE_BIG, .has_dotprod = true}},
    {{ARM, 0xd0b, 0}, {.name = "Cortex-A76", PT_CORE_BIG, .has_dotprod = true}},
    {{ARM, 0xd0c, 0}, {.name = "Neoverse N1", PT_CORE_BIG}},
    {{ARM, 0xd0d, 0}, {.name = "Cortex-A77", PT_CORE_BIG, .has_dotprod = true}},
    {{ARM, 0xd40, 0}, {.name = "Neoverse V1", PT_CORE_BIG}},
    {{ARM, 0xd41, 0}, {.name = "Cortex-A78", PT_CORE_BIG}},
    {{ARM, 0xd44, 0}, {.name = "Cortex-X1", PT_CORE_PRIME}},
    {{ARM, 0xd46, 0}, {.name = "Cortex-A510", PT_CORE_LITTLE}},
    {{ARM, 0xd47, 0}, {.name = "Cortex-A710", PT_CORE_BIG}},
    {{ARM, 0xd48, 0}, {.name = "Cortex-X2", PT_CORE_PRIME}},
    {{ARM, 0xd49, 0}, {.name = "Neoverse N2", PT_CORE_BIG}},
    {{ARM, 0xd4d, 0}, {.name = "Cortex-A715", PT_CORE_BIG}},
    {{ARM, 0xd4e, 0}, {.name = "Cortex-X3", PT_CORE_PRIME}},
    {{ARM, 0xd4f, 0}, {.name = "Neoverse V2", PT_CORE_BIG}},
    {{ARM, 0xd80, 0}, {.name = "Cortex-A520", PT_CORE_LITTLE}},
    {{ARM, 0xd81, 0}, {.name = "Cortex-A720", PT_CORE_BIG}},
    {{ARM, 0xd82, 0}, {.name = "Cortex-X4", PT_CORE_PRIME}},
    {{ARM, 0xd85, 0}, {.name = "Cortex-X925", PT_CORE_PRIME}},
    {{ARM, 0xd87, 0}, {.name = "Cortex-A725", PT_CORE_BIG}},
    {{HISILICON, 0xd40, 0}, {.name = "Cortex-A76", PT_CORE_BIG, .has_dotprod = true}},
    {{QUALCOMM, 0x001, 0}, {.name = "Oryon", PT_CORE_BIG}},
    {{QUALCOMM, 0x800, 0}, {.name = "Kryo 2xx Gold", PT_CORE_BIG}},
    {{QUALCOMM, 0x801, 0}, {.name = "Kryo 2xx Silver", PT_CORE_LITTLE}},
    {{QUALCOMM, 0x802, 0}, {.name = "Kryo 3xx Gold", PT_CORE_BIG}},
    {{QUALCOMM, 0x803, 0}, {.name = "Kryo 3xx Silver", PT_CORE_LITTLE}},
    {{QUALCOMM, 0x804, 0}, {.name = "Kryo 4xx Gold", PT_CORE_BIG, .has_dotprod = true}},
    {{QUALCOMM, 0x805, 0}, {.name = "Kryo 4xx Silver", PT_CORE_LITTLE, .has_dotprod = true}},
    {{SAMSUNG, 0x001, 0}, {.name = "Exynos M1", PT_CORE_BIG}},
    {{SAMSUNG, 0x001, 4}, {.name = "Exynos M2", PT_CORE_BIG}},
    {{SAMSUNG, 0x002, 0}, {.name = "Exynos M3", PT_CORE_BIG, .lacks_fp16 = true}},
    {{SAMSUNG, 0x003, 0}, {.name = "Exynos M4", PT_CORE_PRIME, .has_dotprod = true}},
    {{SAMSUNG, 0x004, 0}, {.name = "Exynos M5", PT_CORE_PRIME, .has_dotprod = true}},
};

pt_core_type pt_core_type_of(pt_core_id id) {
    pt_core_type type = {.core_class = PT_CORE_BIG};
    for (size_t i = 0; i < PT_COUNT(designs); i++)
        if (designs[i].id.implementer == id.implementer && designs[i].id.part == id.part &&
            designs[i].id.variant <= id.variant)
            type = designs[i].type;
    return type;
}
