// Buffers that end at an unreadable page, so that a kernel which runs over faults at once.
#pragma once

#include <stddef.h>

// Filled with a pattern that is neither zero nor a sensible number.
void *guarded(size_t size);

// Frees every buffer. Its signature suits a cmocka teardown.
int free_guarded(void **state);
