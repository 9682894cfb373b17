// Allocates as fast as it can, and measures by its own clock how much of the time it runs slowed down. It answers each
// line of input with three running totals: seconds gone by, seconds of CPU time spent slowed, and spells of slowness.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "cases/case.h"

enum { PAIRS_IN_BATCH = 16, SLOWDOWN = 8, FAST_BATCHES_BETWEEN_SPELLS = 1000 };
static atomic_long slowed_ns, spells;

static long nanoseconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

// CPU time leaves out other processes. An interrupt slows one batch, where probes slow many in a row.
SITE void* allocate(void* unused) {
    long fastest = 1000000000L, slow_run = 0, fast_run = 0, run_ns = 0;
    for (long start = nanoseconds(CLOCK_THREAD_CPUTIME_ID), end = 0;; start = end) {
        for (int pair = 0; pair < PAIRS_IN_BATCH; pair++) free(keep(malloc(100)));
        end = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
        if (end > start && end - start < fastest) fastest = end - start;
        if (end - start < SLOWDOWN * fastest) {
            fast_run++;
            slow_run = run_ns = 0;
            continue;
        }
        run_ns += end - start;
        if (++slow_run < 3) continue;
        slowed_ns += run_ns;
        spells += fast_run > FAST_BATCHES_BETWEEN_SPELLS;
        fast_run = run_ns = 0;
    }
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, allocate, NULL);
    char line[16];
    while (fgets(line, sizeof line, stdin)) {
        printf("%f %f %ld\n", (double)nanoseconds(CLOCK_MONOTONIC) / 1e9, (double)slowed_ns / 1e9, (long)spells);
        fflush(stdout);
    }
}
