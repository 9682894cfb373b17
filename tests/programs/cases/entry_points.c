// Every way into the allocator counts once, though the entries call and alias one another.
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "case.h"

SITE void by_calloc(void) { keep(calloc(10, 100)); }

SITE void by_posix_memalign(void) {
    void* block = NULL;
    for (int i = 0; i < 100; i++)
        if (posix_memalign(&block, 64, 1000)) abort();
    if (posix_memalign(&block, 16, 72)) abort();
    if (!posix_memalign(&block, 3, 7777)) abort();  // fails while `block` still holds a live pointer
}

SITE void by_aligned(void) {
    keep(aligned_alloc(256, 1024));
    keep(memalign(16, 120));
    keep(memalign(128, 1024));
    keep(valloc(4096));
}

SITE void by_reallocarray(void) { keep(reallocarray(keep(reallocarray(NULL, 3, 100)), 6, 100)); }

SITE void by_strdup(void) { keep(strdup("hello")); }

SITE void by_large(void) { keep(malloc(64 << 20)); }

SITE void by_zero(void) {
    keep(malloc(0));
    free(keep(NULL));
}

int main(void) {
    by_calloc();
    by_posix_memalign();
    by_aligned();
    by_reallocarray();
    by_strdup();
    by_large();
    by_zero();
}
