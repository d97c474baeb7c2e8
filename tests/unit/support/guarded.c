#include "support/guarded.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/pages.h"
#include "support/check.h"

static pt_pages buffers[256];
static size_t buffer_count;

void *guarded(size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t room = pt_round_up(size, page);
    assert_true(buffer_count < PT_COUNT(buffers));
    pt_pages *pages = &buffers[buffer_count++];
    pt_error error;
    assert_succeeded(pt_pages_allocate(pages, room + 2 * page, "a test", &error), &error);
    assert_int_equal(mprotect(pages->data, page, PROT_NONE), 0);
    assert_int_equal(mprotect(pages->data + page + room, page, PROT_NONE), 0);
    return memset(pages->data + page + room - size, 0x7b, size);
}

int free_guarded(void **state) {
    (void)state;
    while (buffer_count)
        pt_pages_free(&buffers[--buffer_count]);
    return 0;
}
