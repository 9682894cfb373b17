// A stand-in for jemalloc as link-time optimisation leaves it in Redis: its fast paths are inlined into their callers,
// and only its slow paths are still called.
#include <stddef.h>

#include "case.h"

#define INLINE static inline __attribute__((always_inline))

static _Alignas(16) char pool[1 << 20];
static size_t used;
static volatile int cache_ready = 1, cache_has_room = 1, below_threshold = 1;
static void* volatile last_freed;

INLINE void* take(size_t size) {
    void* block = pool + used;
    used += (size + 15) & ~15UL;
    return block;
}

SITE static void* slow_malloc(size_t size) { return take(size); }
SITE static void* slow_calloc(size_t count, size_t size) { return take(count * size); }
SITE static void* slow_realloc(void* block, size_t size) { return keep(block) ? take(size) : NULL; }
SITE static void slow_free(void* block) { keep(block); }

INLINE void* fast_malloc(size_t size) { return __builtin_expect(size <= 4096, 1) ? take(size) : slow_malloc(size); }

INLINE void fast_free(void* block) {
    if (__builtin_expect(cache_ready && below_threshold && cache_has_room, 1)) {
        last_freed = block;
    } else {
        slow_free(block);
    }
}

SITE int je_mallctl(void) { return 0; }
SITE void* je_malloc(size_t size) { return fast_malloc(size); }
SITE void* je_calloc(size_t count, size_t size) { return slow_calloc(count, size); }
SITE void* je_realloc(void* block, size_t size) { return slow_realloc(block, size); }
SITE void je_free(void* block) { fast_free(block); }

SITE void* zmalloc(size_t size) { return keep(fast_malloc(size)); }

SITE void by_allocating(void) {
    keep(zmalloc(16));
    keep(zmalloc(8192));
    keep(slow_calloc(4, 8));
    keep(je_calloc(4, 16));
#ifdef UNKNOWN_CALLER
    keep(fast_malloc(used));
#endif
}

SITE void by_moving(void) { keep(slow_realloc(zmalloc(100), 50000)); }

SITE void by_freeing(void) {
    void* first = zmalloc(300);
    void* second = zmalloc(400);
    fast_free(first);
    cache_has_room = 0;
    fast_free(second);
    je_free(zmalloc(500));
    keep(second);
}

int main(void) {
    by_allocating();
    by_moving();
    by_freeing();
}
