// Whole stacks without frame pointers: deep, through libc, through a signal, over odd frames.
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>

#include "case.h"

SITE void under_recursion(void) { keep(malloc(111)); }
SITE void under_qsort(void) { keep(malloc(222)); }
SITE void under_signal(void) { keep(malloc(333)); }
SITE void under_realigned(void) { keep(malloc(444)); }
SITE void under_huge_frame(void) { keep(malloc(555)); }

static inline __attribute__((always_inline)) void inlined(void) {
    keep(malloc(666));
    keep(malloc(777));
}

SITE void recurse(int depth) {
    if (depth)
        recurse(depth - 1);
    else
        under_recursion();
    keep(NULL);
}

SITE int compare(const void* left, const void* right) {
    under_qsort();
    return *(const int*)left - *(const int*)right;
}

SITE void sorts(void) { qsort((int[]){2, 1}, 2, sizeof(int), compare); }

SITE void handler(int number) {
    (void)number;
    under_signal();
}

SITE void raises(void) {
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
}

// Stack arguments, over-alignment and alloca together make GCC describe the frame by an expression.
SITE void realigned(long a, long b, long c, long d, long e, long f, long on_stack) {
    (void)a, (void)b, (void)c, (void)d, (void)e, (void)f;
    _Alignas(64) char wide[64];
    keep(wide);
    keep(alloca(on_stack));
    under_realigned();
}

#ifdef __x86_64__
__attribute__((force_align_arg_pointer)) void realigned(long, long, long, long, long, long, long);
#endif

SITE void huge_frame(void) {
    char buffer[300000];
    keep(buffer);
    under_huge_frame();
}

int main(void) {
    recurse(242);
    sorts();
    raises();
    realigned(1, 2, 3, 4, 5, 6, 200);
    huge_frame();
    inlined();
}
