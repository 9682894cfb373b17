// A busy service with leaks and non-leaks of several shapes. It is paced by requests, not by time, so that every
// site's rate is a fixed share of that of handle_request.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cases/case.h"

enum { SIZE = 512, CACHE_ENTRIES = 8000, PILE_ENTRIES = 20000, SESSIONS = 1 << 20, LARGE = 1 << 20 };
static long request;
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
    while (usleep(1000) == 0) keep(memset(malloc(4 * SIZE), 7, SIZE));
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, thread_leak, NULL);
    for (request = 0;; request++) {
        handle_request();
        if (session_count) sessions[request % session_count % SESSIONS][0]++;
        if (request % 100000 == 99999) rare_large_leak();
        if (request % 20) continue;
        plain_leak();
        written_leak();
        uniform_cache();
        const long place = request / 20 - PILE_ENTRIES / 2;
        if (place >= 0 && place < PILE_ENTRIES) dropped_pile(place);
        if (place != PILE_ENTRIES) continue;
        for (long i = 0; i < PILE_ENTRIES; i++) free(pile[i]);
        puts("pile dropped");
        fflush(stdout);
    }
}
