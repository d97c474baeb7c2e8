#include "engine/footprint.h"

// Of the available memory. Even a tight fit leaves room for page tables and the estimate's error.
enum { FITS_PERCENT = 80, TIGHT_PERCENT = 95 };

// Of all memory.
enum { SHORT_PERCENT = 3 };

uint64_t pt_fit_limit(pt_memory memory, pt_fit_verdict verdict) {
    if (memory.total_bytes == 0)
        return UINT64_MAX;
    return memory.available_bytes / 100 * (verdict == PT_FITS ? FITS_PERCENT : TIGHT_PERCENT);
}

pt_fit_verdict pt_fit_judge(pt_footprint footprint, pt_memory memory) {
    pt_fit_verdict verdict = PT_FITS;
    while (verdict < PT_TOO_BIG && pt_footprint_total(footprint) > pt_fit_limit(memory, verdict))
        verdict++;
    return verdict;
}

bool pt_memory_is_short(pt_memory memory, uint64_t mapped_bytes) {
    return memory.total_bytes &&
           memory.available_bytes < mapped_bytes + memory.total_bytes / 100 * SHORT_PERCENT;
}
