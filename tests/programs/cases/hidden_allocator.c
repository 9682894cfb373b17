// Keeps 50 MB from a jemalloc of its own, whose symbols are hidden and stripped, as in a Rust release build.
#include <stdio.h>
#include <string.h>

void* mallocx(size_t size, int flags);

int main(void) {
    puts("working");
    for (int i = 0; i < 1000; i++) memset(mallocx(50000, 0), 1, 50000);
}
