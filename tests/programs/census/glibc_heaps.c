// usage: glibc_heaps SHAPE. Gives glibc's heap that shape and prints a line. Then it answers a line for each it reads:
//   counters  the bytes that glibc calls used
//   blocks    the address of each block that it keeps, then after a 0 those of some that it freed
//   trim      the bytes of RSS that malloc_trim returned
// It builds against glibc 2.17 too, and allocates nothing while it answers.
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { KiB = 1 << 10, MiB = 1 << 20, MAX_BLOCKS = 1 << 15, THREADS = 4 };

static void* kept[MAX_BLOCKS];
static uintptr_t freed[MAX_BLOCKS];  // inverted, so that they are no pointers
static int kept_count;
static int freed_count;
static pthread_barrier_t barrier;

static void* filled(size_t size) { return memset(malloc(size), 'x', size); }
static void keep(void* block) { kept[__sync_fetch_and_add(&kept_count, 1)] = block; }

static void drop(void* block) {
    freed[__sync_fetch_and_add(&freed_count, 1)] = ~(uintptr_t)block;
    free(block);
}

// Enough of each size to fill the thread's cache, and then fast bins and ordinary ones.
static void* mix(void* waits) {
    void* blocks[1500];
    for (int i = 0; i < 1500; i++) blocks[i] = filled(i % 50 == 0 ? 20000 : 8 + 16 * (i % 31));
    if (waits) pthread_barrier_wait(&barrier);
    for (int i = 0; i < 1500; i++) (i % 3 == 0 ? keep : drop)(blocks[i]);
    if (waits) pthread_barrier_wait(&barrier);
    while (waits) pause();
    return NULL;
}

// More than one heap of 64 MiB holds.
static void* outgrow_heap(void* waits) {
    for (int i = 0; i < 700; i++) keep(malloc(100000));
    return mix(waits);
}

static void start_threads(void* (*first)(void*)) {
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++) pthread_create(&(pthread_t){0}, NULL, i == 0 ? first : mix, &barrier);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
}

// The kernel merges them with each other, and with the program's own mappings between them.
static void map_chunks(void) {
    for (int i = 0; i < 6; i++) {
        keep(filled(200 * KiB + 4096 * i));
        if (i % 2)
            memset(mmap(NULL, 64 * KiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 64 * KiB);
    }
    keep(memalign(256, 300 * KiB));
    keep(memalign(4096, 300 * KiB));
    keep(realloc(filled(300 * KiB), 900 * KiB));
    keep(malloc(40 * MiB));
}

static void block_brk(void) {
    char* page = (char*)(((uintptr_t)sbrk(0) + 4095) / 4096 * 4096);
    if (mmap(page, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) abort();
    for (int i = 0; i < 100; i++) keep(filled(50000));
}

static void* fragment(void* waits) {
    static __thread void* blocks[2000];
    for (int i = 0; i < 2000; i++) blocks[i] = filled(i % 2 ? 100 : getpagesize() * 3 / 4);
    for (int i = 0; i < 2000; i++) (i % 20 == 19 ? keep : free)(blocks[i]);
    for (int i = 0; waits && i < 2; i++) pthread_barrier_wait(&barrier);
    while (waits) pause();
    return NULL;
}

// Frees and allocates as quickly as it can, and loses nothing.
static void* churn(void* slots) {
    for (uint64_t state = (uintptr_t)slots;;) {
        state = state * 6364136223846793005ULL + 1442695040888963407ULL;
        void** slot = (void**)slots + (state >> 52U);
        free(*slot);
        *slot = filled(8 + (state >> 33U) % (state >> 30U & 1U ? 120 : 3000));
    }
    return NULL;
}

// Keeps the top chunk moving.
static void grow_until_asked(void) {
    puts("ready");
    for (int i = 0; i < 4000000 && (i % 1000 != 0 || poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0); i++) {
        void** block = malloc(24);
        *block = kept[0];
        kept[0] = block;
    }
}

static void make(const char* shape) {
    keep(filled(100));
    if (strcmp(shape, "threads") == 0) start_threads(outgrow_heap);
    if (strcmp(shape, "mapped") == 0) map_chunks();
    if (strcmp(shape, "scattered") == 0) block_brk();
    if (strcmp(shape, "sbrk") == 0) memset(sbrk(64 * KiB), 'y', 64 * KiB);
    if (strcmp(shape, "fragmented") == 0) {
        start_threads(fragment);
        fragment(NULL);
        return;
    }
    mix(NULL);
    if (strcmp(shape, "overrun") == 0) memset(kept[250], 'z', malloc_usable_size(kept[250]) + 8);
    if (strcmp(shape, "growing") == 0) grow_until_asked();
    if (strcmp(shape, "busy") == 0) pthread_create(&(pthread_t){0}, NULL, churn, kept + MAX_BLOCKS / 2);
}

static long anonymous_bytes(void) {
    static char text[4096];
    const int file = open("/proc/self/smaps_rollup", O_RDONLY);
    if (read(file, text, sizeof text - 1) <= 0) abort();
    close(file);
    return strtol(strstr(text, "Anonymous:") + strlen("Anonymous:"), NULL, 10) * KiB;
}

static void answer(char question) {
    if (question == 'c') {
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
        const struct mallinfo counters = mallinfo();
        printf("%d", counters.uordblks + counters.hblkhd);
    } else if (question == 'b') {
        for (int i = 0; i < kept_count; i++) printf("%lu ", (uintptr_t)kept[i]);
        printf("0");
        for (int i = 0; i < freed_count; i++) printf(" %lu", ~freed[i]);
    } else {
        const long before = anonymous_bytes();
        malloc_trim(0);
        printf("%ld", before - anonymous_bytes());
    }
    puts("");
}

int main(int argc, char** argv) {
    static char output[BUFSIZ];
    setvbuf(stdout, output, _IOLBF, sizeof output);
    if (argc != 2 || strcmp(argv[1], "version") == 0) return puts(gnu_get_libc_version()) < 0;
    make(argv[1]);
    puts("ready");
    for (char line[64]; read(STDIN_FILENO, line, sizeof line) > 0;) answer(line[0]);
    return 0;
}
