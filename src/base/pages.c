#include "base/pages.h"

#include <sys/mman.h>

bool pt_pages_allocate(pt_pages *pages, size_t size, const char *purpose, pt_error *error) {
    void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return PT_FAIL(error, "out of memory: %.0f MB needed for %s", (double)size / 1e6, purpose);
    *pages = (pt_pages){data, size};
    return true;
}

void pt_pages_free(pt_pages *pages) {
    if (pages->data)
        munmap(pages->data, pages->size);
    *pages = (pt_pages){0};
}

void pt_pages_release(pt_pages *pages) {
    madvise(pages->data, pages->size, MADV_DONTNEED);
}

void pt_prefer_huge_pages(const void *data, size_t size) {
    madvise((void *)data, size, MADV_HUGEPAGE);
}
