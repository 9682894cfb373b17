// The cost of a page fault. Each line on standard input touches 256 MiB of new small pages, and prints nanoseconds a
// page.
#include <stdio.h>
#include <sys/mman.h>

#include "workloads/stopwatch.h"

enum { BYTES = 256 << 20, PAGE = 4096, PAGES = BYTES / PAGE };

__attribute__((noipa)) void touch_pages(volatile char* pages) {
    for (long offset = 0; offset < BYTES; offset += PAGE) pages[offset] = 1;
}

int main(void) {
    char line[16];
    while (fgets(line, sizeof line, stdin)) {
        char* pages = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (pages == MAP_FAILED) return 1;
        madvise(pages, BYTES, MADV_NOHUGEPAGE);
        const uint64_t start = now();
        touch_pages(pages);
        printf("%.1f\n", (double)(now() - start) / PAGES);
        munmap(pages, BYTES);
        fflush(stdout);
    }
}
