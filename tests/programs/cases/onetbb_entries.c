// oneTBB's own entries. With its proxy preloaded, malloc and free lead to them too.
#include <stdlib.h>

#include "case.h"

void* scalable_malloc(size_t size);
void* scalable_calloc(size_t count, size_t size);
void* scalable_realloc(void* block, size_t size);
void* scalable_aligned_malloc(size_t size, size_t alignment);
void* scalable_aligned_realloc(void* block, size_t size, size_t alignment);
int scalable_posix_memalign(void** block, size_t alignment, size_t size);
void scalable_free(void* block);
void scalable_aligned_free(void* block);

SITE void by_allocating(void) {
    keep(scalable_malloc(16));
    keep(scalable_calloc(4, 8));
    keep(scalable_aligned_malloc(64, 256));
    void* block = NULL;
    if (scalable_posix_memalign(&block, 512, 128) != 0) abort();
    keep(malloc(256));
}

SITE void by_moving(void) { keep(scalable_realloc(keep(scalable_malloc(100)), 50000)); }

SITE void by_freeing(void) {
    scalable_free(keep(scalable_malloc(300)));
    scalable_aligned_free(keep(scalable_aligned_realloc(scalable_aligned_malloc(400, 64), 5000, 64)));
    free(keep(realloc(keep(malloc(600)), 7000)));
}

int main(void) {
    scalable_free(scalable_malloc(1));  // it sets itself up with a little help from malloc
    by_allocating();
    by_moving();
    by_freeing();
}
