// Entries that pass through another entry, and so could get two chances of being sampled.
// by_malloc keeps every other block.
// usage: nested_sampling COUNT SIZE
#include <malloc.h>
#include <stdlib.h>

#include "case.h"

SITE void* by_malloc(size_t size) { return keep(malloc(size)); }
SITE void* by_realloc(size_t size) { return keep(realloc(keep(NULL), size)); }
SITE void* by_memalign(size_t size) { return keep(memalign(16, size)); }
SITE void* by_calloc(size_t size) { return keep(calloc(1, size)); }

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    const size_t count = strtoul(argv[1], NULL, 10), size = strtoul(argv[2], NULL, 10);
    for (size_t round = 0; round < count; round++) {
        void* block = by_malloc(size);
        if (round % 2) free(block);
        free(by_realloc(size));
        free(by_memalign(size));
        free(by_calloc(size));
    }
}
