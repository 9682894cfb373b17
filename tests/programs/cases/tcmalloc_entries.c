// gperftools' own entries.
#include <stdlib.h>

#include "case.h"

void* tc_malloc(size_t size);
void* tc_calloc(size_t count, size_t size);
void* tc_memalign(size_t alignment, size_t size);
void* tc_realloc(void* block, size_t size);
void tc_free(void* block);
void tc_free_sized(void* block, size_t size);

SITE void by_allocating(void) {
    keep(tc_malloc(16));
    keep(tc_calloc(4, 8));
    keep(tc_memalign(256, 64));
}

SITE void by_moving(void) { keep(tc_realloc(keep(tc_malloc(100)), 50000)); }

SITE void by_freeing(void) {
    tc_free(keep(tc_malloc(300)));
    tc_free_sized(keep(tc_malloc(400)), 400);
}

int main(void) {
    by_allocating();
    by_moving();
    by_freeing();
}
