// Prints the offset that a snapshot would hold for a call made from an inlined function.
#include <stdint.h>
#include <stdio.h>

__attribute__((noinline)) static int print_call_site(void) {
    return printf("%ju\n", (uintmax_t)(uintptr_t)__builtin_return_address(0) - 1);
}

__attribute__((always_inline)) static inline int inlined_caller(void) { return print_call_site() < 0; }

int main(void) {
    const int failed = inlined_caller();
    return failed;
}
