// A successful realloc is one free plus one allocation of the full new size. A failed one is nothing.
#include <stdint.h>
#include <stdlib.h>

#include "case.h"

volatile size_t huge = SIZE_MAX / 4;

SITE void doubling(void) {
    void* block = NULL;
    for (size_t size = 16; size <= 1 << 20; size *= 2) block = keep(realloc(block, size));
}

SITE void shrinking(void) { keep(realloc(keep(malloc(4096)), 10)); }

SITE void to_zero(void) { keep(realloc(keep(malloc(500)), 0)); }

SITE void failing(void) {
    void* block = keep(malloc(1000));
    if (keep(realloc(block, huge)) || keep(malloc(huge)) || keep(calloc(huge, 8))) abort();
}

int main(void) {
    doubling();
    shrinking();
    to_zero();
    failing();
}
