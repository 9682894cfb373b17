// Prints, for many sizes, the size and the bytes that the allocator sets aside for it.
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef BY_DISTANCE
// musl's malloc_usable_size only repeats the request. Past the first few, its blocks lie a whole class apart.
static size_t set_aside(size_t size) {
    enum { BLOCKS = 100, LAST = 32 };
    char* blocks[BLOCKS];
    size_t least = SIZE_MAX;
    for (int index = 0; index < BLOCKS; index++) blocks[index] = malloc(size);
    for (int index = BLOCKS - LAST; index < BLOCKS; index++) {
        const size_t distance = (uintptr_t)blocks[index] - (uintptr_t)blocks[index - 1];
        if (distance < least) least = distance;
    }
    return least;
}
enum { MAX_SIZE = 1000 };
#else
static size_t set_aside(size_t size) { return malloc_usable_size(malloc(size)); }
enum { MAX_SIZE = 48 << 20 };
#endif

int main(void) {
    static char buffer[1 << 16];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    for (size_t size = 1; size <= MAX_SIZE; size += 1 + size / (size < 300000 ? 100 : 4)) {
        printf("%zu %zu\n", size, set_aside(size));
    }
}
