// jemalloc's own entries, none of which passes through malloc or free.
#include <jemalloc/jemalloc.h>

#include "case.h"

SITE void by_allocating(void) {
    keep(mallocx(100, 0));
    keep(mallocx(2000, MALLOCX_ALIGN(256) | MALLOCX_ZERO));
}

SITE void by_moving(void) { keep(rallocx(keep(mallocx(100, 0)), 50000, 0)); }

SITE void by_resizing(void) {
    void* block = keep(mallocx(1000, 0));
    if (xallocx(block, 1020, 0, 0) < 1020) abort();         // the same size class
    if (xallocx(block, 1 << 20, 0, 0) >= 1 << 20) abort();  // a small block cannot grow in place
}

SITE void by_freeing(void) {
    dallocx(keep(mallocx(300, 0)), 0);
    sdallocx(keep(mallocx(400, 0)), 400, 0);
    sdallocx(keep(malloc(500)), 500, 0);
    free(keep(mallocx(600, 0)));
}

int main(void) {
    by_allocating();
    by_moving();
    by_resizing();
    by_freeing();
}
