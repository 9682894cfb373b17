// Sampled estimates are unbiased for small, large and strictly alternating sizes.
#include <stdlib.h>

#include "case.h"

SITE void small(void) { free(keep(malloc(152))); }
SITE void large(void) { free(keep(malloc(1048))); }
SITE void giant(void) { keep(malloc(1 << 20)); }

SITE void survivors(int round) {
    void* block = keep(malloc(100));
    if (round % 4) free(block);
}

int main(void) {
    for (int round = 0; round < 300000; round++) {
        small();
        large();
        survivors(round);
    }
    for (int i = 0; i < 10; i++) giant();
}
