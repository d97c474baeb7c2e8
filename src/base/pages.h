// Large zeroed buffers that take memory only where they are touched.
#pragma once

#include <stdint.h>

#include "base/error.h"

typedef struct pt_pages {
    uint8_t *data;
    size_t size;
} pt_pages;

// `purpose` names the buffer in the error.
bool pt_pages_allocate(pt_pages *pages, size_t size, const char *purpose, pt_error *error);
void pt_pages_free(pt_pages *pages);

// Zeroes the buffer by giving its memory back.
void pt_pages_release(pt_pages *pages);

// Asks for huge pages, for a mapping that will be used whole. Many kernels have none to give.
void pt_prefer_huge_pages(const void *data, size_t size);
