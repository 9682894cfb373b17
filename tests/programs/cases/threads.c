// Threads share a site, free each other's blocks, and receive addresses that a realloc has just left.
#include <pthread.h>
#include <stdlib.h>

#include "case.h"

enum { THREADS = 8, EACH = 20000, ROUNDS = 50000 };
static void* blocks[THREADS][EACH];
static pthread_barrier_t all_allocated;

SITE void* shared_site(void* argument) {
    long self = (long)argument;
    for (int i = 0; i < EACH; i++) blocks[self][i] = keep(malloc(24));
    pthread_barrier_wait(&all_allocated);
    for (int i = 0; i < EACH; i++) free(blocks[(self + 1) % THREADS][i]);
    return NULL;
}

SITE void* mover(void* unused) {
    for (int i = 0; i < ROUNDS; i++) free(keep(realloc(keep(malloc(64)), 4096)));
    return unused;
}

SITE void* keeper(void* unused) {
    for (int i = 0; i < ROUNDS; i++) keep(malloc(64));
    return unused;
}

int main(void) {
    pthread_t threads[THREADS];
    pthread_barrier_init(&all_allocated, NULL, THREADS);
    for (long i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, shared_site, (void*)i);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    pthread_create(&threads[0], NULL, mover, NULL);
    pthread_create(&threads[1], NULL, keeper, NULL);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
}
