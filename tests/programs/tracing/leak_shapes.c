// A busy service with leaks and non-leaks of several shapes. It is paced by requests, not by time, so that every
// site's rate is a fixed share of that of handle_request. It starts at its second line of input, and answers each
// line with the time, the bytes that plain_leak and thread_leak have leaked, and whether the pile has been dropped.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cases/case.h"

enum { SIZE = 512, CACHE_ENTRIES = 2000, PILE_ENTRIES = 10000, SESSIONS = 1 << 20, LARGE = 1 << 20 };
static long request;
static atomic_long leaked, leaked_by_thread, pile_dropped;
static void *cache[CACHE_ENTRIES], *pile[PILE_ENTRIES];
static long* sessions[SESSIONS];
static long session_count;

static void work(void) {
    for (volatile int step = 0; step < 3000; step++) continue;
}

SITE void handle_request(void) {
    void* block = memset(keep(malloc(SIZE)), 1, SIZE);
    work();
    free(block);
}

// One request in 20, each of them.
SITE void plain_leak(void) { keep(memset(malloc(SIZE), 2, SIZE)); }
SITE void written_leak(void) { sessions[session_count++ % SESSIONS] = memset(malloc(SIZE), 3, SIZE); }

// Every entry looks like the one that it replaces, at the same address.
SITE void uniform_cache(void) {
    void** entry = &cache[request / 20 % CACHE_ENTRIES];
    free(*entry);
    *entry = memset(malloc(SIZE), 4, SIZE);
}

SITE void dropped_pile(long place) { pile[place] = memset(malloc(2 * SIZE), 5, SIZE); }

// One request in 100,000.
SITE void rare_large_leak(void) { keep(memset(malloc(LARGE), 6, LARGE)); }

// About a thousand times a second.
SITE void* thread_leak(void* unused) {
    for (; usleep(1000) == 0; leaked_by_thread += 4 * SIZE) keep(memset(malloc(4 * SIZE), 7, SIZE));
    return unused;
}

static void* serve(void* unused) {
    for (request = 0;; request++) {
        handle_request();
        if (session_count) sessions[request % session_count % SESSIONS][0]++;
        if (request % 100000 == 99999) rare_large_leak();
        if (request % 20) continue;
        leaked += SIZE;
        plain_leak();
        written_leak();
        uniform_cache();
        const long place = request / 20 - PILE_ENTRIES / 2;
        if (place >= 0 && place < PILE_ENTRIES) dropped_pile(place);
        if (place != PILE_ENTRIES) continue;
        for (long i = 0; i < PILE_ENTRIES; i++) free(pile[i]);
        pile_dropped = 1;
    }
    return unused;
}

int main(void) {
    char line[16];
    for (int lines = 1; fgets(line, sizeof line, stdin); lines++) {
        pthread_t thread;
        if (lines == 2) {
            pthread_create(&thread, NULL, thread_leak, NULL);
            pthread_create(&thread, NULL, serve, NULL);
        }
        struct timespec time;
        clock_gettime(CLOCK_MONOTONIC, &time);
        printf("%f %ld %ld %ld\n", (double)time.tv_sec + (double)time.tv_nsec / 1e9, (long)leaked,
               (long)leaked_by_thread, (long)pile_dropped);
        fflush(stdout);
    }
}
