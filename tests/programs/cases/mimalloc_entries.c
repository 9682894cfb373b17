// mimalloc's own entries, most of which bypass malloc.
#include <stdlib.h>
#include <string.h>

#include "case.h"

void* mi_malloc(size_t size);
void* mi_malloc_small(size_t size);
void* mi_zalloc(size_t size);
void* mi_calloc(size_t count, size_t size);
void* mi_mallocn(size_t count, size_t size);
void* mi_malloc_aligned(size_t size, size_t alignment);
void* mi_realloc(void* block, size_t size);
void* mi_heap_get_default(void);
void* mi_heap_malloc(void* heap, size_t size);
char* mi_strdup(const char* text);
char* mi_strndup(const char* text, size_t limit);
char* mi_realpath(const char* path, char* resolved);
void mi_free(void* block);
void mi_free_size(void* block, size_t size);
void mi_free_aligned(void* block, size_t alignment);

// Each size is a power of two of its own, so a wrong sum names the entry.
SITE void by_allocating(void) {
    keep(mi_malloc(16));
    keep(mi_malloc_small(32));
    keep(mi_zalloc(64));
    keep(mi_calloc(4, 32));
    keep(mi_mallocn(8, 32));
    keep(mi_malloc_aligned(512, 256));
    keep(mi_heap_malloc(mi_heap_get_default(), 1024));
}

SITE void by_copying(void) {
    static char long_text[2000];
    memset(long_text, 'x', sizeof long_text - 1);
    keep(mi_strdup("seven.."));
    keep(mi_strndup(long_text, 15));
    keep(strdup(long_text));
    keep(strndup(long_text, 31));
    keep(mi_strdup(NULL));
    free(keep(strdup("abc")));
}

SITE void by_resolving(void) { keep(mi_realpath("/proc/.", NULL)); }

SITE void by_moving(void) { keep(mi_realloc(keep(mi_malloc(100)), 50000)); }

SITE void by_freeing(void) {
    mi_free(keep(mi_malloc(300)));
    mi_free_size(keep(mi_malloc(400)), 400);
    mi_free_aligned(keep(mi_malloc_aligned(512, 64)), 64);
    free(keep(mi_malloc(600)));
}

int main(void) {
    by_allocating();
    by_copying();
    by_resolving();
    by_moving();
    by_freeing();
}
