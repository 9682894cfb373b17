// The cost of one malloc/free pair. Each line on standard input runs one round and prints nanoseconds per pair and
// thread, so that one process can be measured untraced and under each tracer in turn. After the line `keep`, one
// block of each thread stays live, for tracers that show nothing else.
// usage: churn [FRAMES [THREADS]]    16 frames, counted from malloc's caller to _start, and one thread by default
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "workloads/stopwatch.h"

enum { PAIRS = 50000, OTHER_FRAMES = 6, MOST_THREADS = 64 };
static long frames = 16;
static int kept_index;

__attribute__((noipa)) void allocate(int index) {
    void* block = malloc(64 + (index & 7) * 16);
    __asm__ volatile("" : : "r"(block) : "memory");
    if (index != kept_index) free(block);
}

__attribute__((noipa)) void descend(long depth, int index) {
    if (depth > 1)
        descend(depth - 1, index);
    else
        allocate(index);
    __asm__ volatile("");
}

__attribute__((noipa)) void* run_round(void* unused) {
    for (int index = 0; index < PAIRS; index++) descend(frames - OTHER_FRAMES, index);
    return unused;
}

int main(int argc, char** argv) {
    if (argc > 1) frames = strtol(argv[1], NULL, 10);
    const long threads = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
    if (frames <= OTHER_FRAMES || threads < 1 || threads > MOST_THREADS) return 2;

    char line[16];
    while (fgets(line, sizeof line, stdin)) {
        kept_index = line[0] == 'k' ? 0 : -1;
        static pthread_t others[MOST_THREADS];
        const uint64_t start = now();
        for (long i = 1; i < threads; i++) pthread_create(&others[i], NULL, run_round, NULL);
        run_round(NULL);
        for (long i = 1; i < threads; i++) pthread_join(others[i], NULL);
        printf("%.1f\n", (double)(now() - start) / PAIRS);
        fflush(stdout);
    }
}
