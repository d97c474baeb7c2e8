#include "kernels/kernels.h"

void pt_kernels_init(pt_kernels *kernels, pt_tier tier) {
    pt_install_portable_products(kernels);
    pt_install_portable_rows(kernels);
    pt_install_portable_recurrent(kernels);
#if defined(__x86_64__)
    if (tier >= PT_TIER_AVX2)
        pt_install_avx2(kernels);
    if (tier >= PT_TIER_AVX512)
        pt_install_avx512(kernels);
#elif defined(__aarch64__)
    if (tier >= PT_TIER_NEON)
        pt_install_neon(kernels);
    if (tier >= PT_TIER_DOTPROD)
        pt_install_dotprod(kernels);
    if (tier >= PT_TIER_I8MM)
        pt_install_i8mm(kernels);
#else
    (void)tier;
#endif
}
