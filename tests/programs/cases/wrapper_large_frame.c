// A preloaded malloc wrapper puts a header before each block, and has a 2 KiB buffer on its stack, as one that logs
// does.
#include <stdlib.h>

#include "case.h"

#ifdef PLUGIN
void* __libc_malloc(size_t);
void __libc_free(void*);

void* malloc(size_t size) {
    char line[2048];
    keep(line);
    size_t* header = __libc_malloc(size + 16);
    if (!header) return NULL;
    *header = size;
    return header + 2;
}

void free(void* block) {
    if (block) __libc_free((size_t*)block - 2);
}
#else
SITE void leaks(void) { keep(malloc(1000)); }

int main(void) {
    for (int i = 0; i < 100; i++) leaks();
}
#endif
