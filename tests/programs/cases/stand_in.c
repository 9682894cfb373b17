// Stands in for allocators that Debian does not have: the same symbols, none of which calls another or malloc.
#include <stddef.h>
#include <stdlib.h>

#include "case.h"

static _Alignas(16) char pool[1 << 20];
static size_t used;

static inline __attribute__((always_inline)) void* take(size_t size) {
    void* block = pool + used;
    used += (size + 15) & ~15UL;
    return block;
}

// NOLINTBEGIN(bugprone-macro-parentheses): these expand to definitions
#define ALLOCATES(name, size, ...) \
    SITE void* name(__VA_ARGS__) { return take(size); }
#define FREES(name) \
    SITE void name(void* block) { keep(block); }
// NOLINTEND(bugprone-macro-parentheses)
#define UNUSED __attribute__((unused))

// Each size is a power of two of its own, so a wrong sum names the entry.
#if defined(REDIS)
ALLOCATES(je_mallocx, size, size_t size)
ALLOCATES(je_malloc_with_usize, size, size_t size, UNUSED size_t* usable)
ALLOCATES(je_calloc_with_usize, count* size, size_t count, size_t size, UNUSED size_t* usable)
ALLOCATES(je_realloc_with_usize, size, UNUSED void* block, size_t size)
FREES(je_free_with_usize)

SITE void by_allocating(void) {
    keep(je_malloc_with_usize(16, NULL));
    keep(je_calloc_with_usize(4, 8, NULL));
}
SITE void by_moving(void) { keep(je_realloc_with_usize(je_mallocx(100), 50000)); }
SITE void by_freeing(void) { je_free_with_usize(je_mallocx(300)); }

#elif defined(MIMALLOC)
ALLOCATES(mi_malloc, size, size_t size)
ALLOCATES(mi_umalloc, size, size_t size)
ALLOCATES(mi_umalloc_small, size, size_t size)
ALLOCATES(mi_uzalloc_aligned, size, size_t size, UNUSED size_t alignment)
ALLOCATES(mi_ucalloc, count* size, size_t count, size_t size)
ALLOCATES(mi_theap_malloc, size, UNUSED void* heap, size_t size)
ALLOCATES(mi_theap_calloc, count* size, UNUSED void* heap, size_t count, size_t size)
ALLOCATES(mi_heap_zalloc_small, size, UNUSED void* heap, size_t size)
ALLOCATES(mi_urealloc, size, UNUSED void* block, size_t size)
ALLOCATES(mi_theap_realloc, size, UNUSED void* heap, UNUSED void* block, size_t size)
FREES(mi_ufree)
FREES(mi_free_small)

SITE void by_allocating(void) {
    keep(mi_umalloc(16));
    keep(mi_umalloc_small(32));
    keep(mi_uzalloc_aligned(64, 16));
    keep(mi_ucalloc(4, 32));
    keep(mi_theap_malloc(pool, 256));
    keep(mi_theap_calloc(pool, 8, 64));
    keep(mi_heap_zalloc_small(pool, 1024));
}
SITE void by_moving(void) { keep(mi_urealloc(mi_malloc(100), 50000)); }
SITE void by_freeing(void) {
    mi_ufree(mi_malloc(300));
    mi_free_small(mi_theap_realloc(pool, mi_malloc(40), 50));
}

#elif defined(GOOGLE)
#pragma GCC diagnostic ignored "-Wattribute-alias"
#pragma GCC diagnostic ignored "-Wmissing-attributes"
ALLOCATES(TCMallocInternalMalloc, size, size_t size)
void* malloc(size_t size) __attribute__((alias("TCMallocInternalMalloc")));
ALLOCATES(reallocarray, count* size, UNUSED void* block, size_t count, size_t size)
ALLOCATES(alloc_at_least, size, size_t size)
ALLOCATES(aligned_alloc_at_least, size, UNUSED size_t alignment, size_t size)
ALLOCATES(__size_returning_new, size, size_t size)
ALLOCATES(_Znwm12__hot_cold_t, size, size_t size, UNUSED char hint)
FREES(free)
FREES(sdallocx)

SITE void by_allocating(void) {
    keep(alloc_at_least(16));
    keep(aligned_alloc_at_least(16, 32));
    keep(__size_returning_new(64));
    keep(_Znwm12__hot_cold_t(128, 1));
}
SITE void by_moving(void) { keep(reallocarray(malloc(100), 500, 100)); }
SITE void by_freeing(void) { sdallocx(malloc(300)); }
#endif

int main(void) {
    by_allocating();
    by_moving();
    by_freeing();
}
