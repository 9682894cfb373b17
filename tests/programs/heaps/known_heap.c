// usage: known_heap COUNT
// Four threads each allocate COUNT blocks and free some of them; one of the threads then ends. Prints "used ADDRESS
// USABLE" or "freed ADDRESS" for each block, then "ready", and answers the commands in main.
#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// NOLINTBEGIN(readability-identifier-naming)
__attribute__((weak)) int mallctl(const char* name, void* old, size_t* old_size, void* next, size_t next_size);
__attribute__((weak)) void dallocx(void* block, int flags);
__attribute__((weak)) void MallocExtension_ReleaseFreeMemory(void);
__attribute__((weak)) void mi_collect(bool force);
// NOLINTEND(readability-identifier-naming)

enum { THREADS = 4, MAX_COUNT = 20000, SPIKE_BLOCKS = 700, SPIKE_BYTES = 100000 };

static size_t count;
static void* blocks[THREADS][MAX_COUNT];
static pthread_barrier_t step;

static uint32_t next_random(uint32_t* state) {
    *state = *state * 1664525 + 1013904223;
    return *state >> 8;
}

static void* allocate(size_t index, uint32_t* state) {
    size_t size = 1 + next_random(state) % (index % 8 == 0 ? 3000 : 200);
    if (index % 100 == 1) size = 10000 + next_random(state) % 60000;
    if (index % 1000 == 2) size = 300000 + next_random(state) % 300000;
    void* block = index % 50 == 3 ? memalign(256, size) : malloc(size);
    memset(block, 'x', size < 256 ? size : 256);
    return block;
}

// A thread frees its own blocks and its neighbour's, singly and in long runs.
static bool is_freed_by_owner(size_t index) { return index % 3 == 0 || index / 200 % 4 == 1; }
static bool is_freed(size_t index) { return is_freed_by_owner(index) || index % 7 == 0; }

static void make_blocks(size_t thread) {
    uint32_t state = thread;
    for (size_t index = 0; index < count; index++) blocks[thread][index] = allocate(index, &state);
    pthread_barrier_wait(&step);
    for (size_t index = 0; index < count; index++) {
        if (is_freed(index)) free(blocks[(thread + !is_freed_by_owner(index)) % THREADS][index]);
    }
    pthread_barrier_wait(&step);
}

static void* work(void* thread) {
    make_blocks((size_t)thread);
    while ((size_t)thread != 1) pause();
    return NULL;
}

static void* churn(void* unused) {
    static void* ring[512];
    for (uint32_t state = 9;;) {
        const size_t index = next_random(&state) % 512;
        free(ring[index]);
        ring[index] = allocate(index, &state);
    }
    return unused;
}

static void spike(void) {
    static void* large[SPIKE_BLOCKS];
    for (size_t index = 0; index < SPIKE_BLOCKS; index++) large[index] = memset(malloc(SPIKE_BYTES), 1, SPIKE_BYTES);
    for (size_t index = 1; index < SPIKE_BLOCKS; index++) free(large[index]);
}

// Frees a block into a cache of jemalloc's that belongs to no thread.
static void use_explicit_cache(void) {
    unsigned cache = 0;
    size_t size = sizeof cache;
    mallctl("tcache.create", &cache, &size, NULL, 0);
    dallocx(blocks[0][4], (int)(cache + 2) << 8);
    printf("%zu\n", (size_t)blocks[0][4]);
}

static void purge(void) {
    if (mallctl) mallctl("arena.4096.purge", NULL, NULL, NULL, 0);
    if (MallocExtension_ReleaseFreeMemory) MallocExtension_ReleaseFreeMemory();
    if (mi_collect) mi_collect(true);
}

int main(int argc, char** argv) {
    static char buffers[2][4096];  // so that stdio takes none of the freed blocks
    setvbuf(stdin, buffers[0], _IOFBF, sizeof buffers[0]);
    setvbuf(stdout, buffers[1], _IOFBF, sizeof buffers[1]);
    count = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
    if (count > MAX_COUNT) return 2;

    pthread_t threads[THREADS];
    pthread_barrier_init(&step, NULL, THREADS);
    for (size_t thread = 1; thread < THREADS; thread++) pthread_create(&threads[thread], NULL, work, (void*)thread);
    make_blocks(0);
    pthread_join(threads[1], NULL);
    for (size_t each = 0; each < THREADS * count; each++) {
        void* block = blocks[each / count][each % count];
        if (is_freed(each % count)) {
            printf("freed %zu\n", (size_t)block);
        } else {
            printf("used %zu %zu\n", (size_t)block, malloc_usable_size(block));
        }
    }
    char command[16] = "";
    do {
        if (strcmp(command, "churn\n") == 0) pthread_create(&threads[0], NULL, churn, NULL);
        if (strcmp(command, "cache\n") == 0) use_explicit_cache();
        if (strcmp(command, "spike\n") == 0) spike();
        if (strcmp(command, "purge\n") == 0) purge();
        puts("ready");
        fflush(stdout);
    } while (fgets(command, sizeof command, stdin));
    _exit(0);
}
