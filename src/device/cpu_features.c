#include "device/cpu_features.h"

#include <ctype.h>
#include <string.h>

#include "base/numbers.h"
#include "device/topology.h"

// In the order of the bits.
static const struct {
    const char *name;
    const char *cpuinfo_words[5];
} features[PT_FEATURE_COUNT] = {
    {"neon", {"asimd"}},
    {"dotprod", {"asimddp"}},
    {"i8mm", {"i8mm"}},
    {"avx2", {"avx2", "fma", "f16c"}},
    {"avx512_vnni", {"avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512_vnni"}},
    {"fp16", {"asimdhp"}},
    {"sve", {"sve"}},
    {"sve2", {"sve2"}},
    {"sme", {"sme"}},
    {"sme2", {"sme2"}},
    {"avx_vnni", {"avx_vnni"}},
    {"avx512_fp16", {"avx512_fp16"}},
    {"amx_int8", {"amx_tile", "amx_int8"}},
};

json_t *pt_features_json(pt_features set) {
    json_t *list = json_array();
    for (size_t bit = 0; bit < PT_FEATURE_COUNT; bit++)
        if (set >> bit & 1)
            json_array_append_new(list, json_string(features[bit].name));
    return list;
}

static bool has_word(const char *line, const char *word) {
    size_t length = strlen(word);
    for (const char *found = strstr(line, word); found; found = strstr(found + 1, word))
        if ((found == line || isblank((unsigned char)found[-1])) &&
            (isblank((unsigned char)found[length]) || !found[length]))
            return true;
    return false;
}

pt_features pt_features_listed(const char *line) {
    pt_features listed = (1U << PT_FEATURE_COUNT) - 1;
    for (size_t bit = 0; bit < PT_FEATURE_COUNT; bit++)
        for (size_t i = 0; i < PT_COUNT(features->cpuinfo_words); i++)
            if (features[bit].cpuinfo_words[i] && !has_word(line, features[bit].cpuinfo_words[i]))
                listed &= ~(1U << bit);
    return listed;
}

#if defined(__aarch64__)

#include <sys/auxv.h>

// The bit numbers are those of the kernel's asm/hwcap.h.
static pt_features if_reported(unsigned long word, unsigned bit, pt_feature feature) {
    return getauxval(word) >> bit & 1 ? feature : 0;
}

pt_features pt_features_here(void) {
    pt_features reported =
        if_reported(AT_HWCAP, 1, PT_FEATURE_NEON) | if_reported(AT_HWCAP, 10, PT_FEATURE_FP16) |
        if_reported(AT_HWCAP, 20, PT_FEATURE_DOTPROD) | if_reported(AT_HWCAP, 22, PT_FEATURE_SVE) |
        if_reported(AT_HWCAP2, 1, PT_FEATURE_SVE2) | if_reported(AT_HWCAP2, 13, PT_FEATURE_I8MM) |
        if_reported(AT_HWCAP2, 23, PT_FEATURE_SME) | if_reported(AT_HWCAP2, 37, PT_FEATURE_SME2);
    pt_topology topology;
    pt_error ignored; // Without the core types, the kernel's word stands.
    if (pt_features_need_correcting(reported) &&
        pt_topology_read(&topology, &(pt_system){0}, &ignored))
        return pt_features_corrected(reported, &topology);
    return reported;
}

#elif defined(__x86_64__)

#include <cpuid.h>

// The bits of XCR0 that say that the system saves these registers when it switches threads.
enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6, SAVES_TILES = 0x60000 };

// Compilers name these differently: leaf 7's EDX, and the EAX of its part 1.
enum { HAS_AVX512_FP16 = 1 << 23, HAS_AMX_INT8 = 3 << 24, HAS_AVX_VNNI = 1 << 4 };

typedef struct cpuid_leaf {
    unsigned eax, ebx, ecx, edx;
} cpuid_leaf;

static cpuid_leaf read_leaf(unsigned number, unsigned part) {
    cpuid_leaf leaf = {0};
    __get_cpuid_count(number, part, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
    return leaf;
}

static unsigned read_xcr0(void) {
    unsigned low;
    __asm__ volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
    return low;
}

static bool has_all(unsigned bits, unsigned wanted) {
    return (bits & wanted) == wanted;
}

pt_features pt_features_here(void) {
    cpuid_leaf basic = read_leaf(1, 0);
    cpuid_leaf extended = read_leaf(7, 0);
    if (!has_all(basic.ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C) ||
        !has_all(extended.ebx, bit_AVX2) || !has_all(read_xcr0(), SAVES_YMM))
        return 0;
    bool avx512 = has_all(extended.ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL) &&
                  has_all(extended.ecx, bit_AVX512VNNI) && has_all(read_xcr0(), SAVES_ZMM);
    bool fp16 = avx512 && has_all(extended.edx, HAS_AVX512_FP16);
    bool amx = has_all(extended.edx, HAS_AMX_INT8) && has_all(read_xcr0(), SAVES_TILES);
    bool vnni = extended.eax >= 1 && has_all(read_leaf(7, 1).eax, HAS_AVX_VNNI);
    return PT_FEATURE_AVX2 | (avx512 ? PT_FEATURE_AVX512_VNNI : 0) |
           (fp16 ? PT_FEATURE_AVX512_FP16 : 0) | (amx ? PT_FEATURE_AMX_INT8 : 0) |
           (vnni ? PT_FEATURE_AVX_VNNI : 0);
}

#else

pt_features pt_features_here(void) {
    return 0;
}

#endif
