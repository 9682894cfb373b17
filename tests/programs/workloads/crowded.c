// usage: crowded WHAT COUNT. A service with COUNT of something, which loses 1 MB a second in remember_visitor.
//   blocks       entries of a hash table
//   threads      that sleep
//   mappings     of one page each
//   descriptors
//   workers      which share the leak out among them
//   maps         as blocks, but it is always busy, and maps a buffer in each request
// It prints "ready". With maps, it then prints as time_requests does.
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cases/case.h"
#include "workloads/timed_requests.h"

enum { LEAK_BYTES = 1000, LEAKS_A_SECOND = 1000, CHAIN = 4, WORK = 150000 };

struct entry {
    struct entry* next;
    long key, values[3];
};
struct entry** table;

SITE void remember_visitor(void) { keep(memset(malloc(LEAK_BYTES), 1, LEAK_BYTES)); }
SITE void handle_request(void) { free(keep(memset(malloc(LEAK_BYTES), 1, LEAK_BYTES))); }

static void fill_table(long count) {
    table = calloc(count / CHAIN + 1, sizeof(void*));
    for (long key = 0; key < count; key++) {
        struct entry* entry = malloc(sizeof *entry);
        *entry = (struct entry){table[key / CHAIN], key};
        table[key / CHAIN] = entry;
    }
}

static void* sleep_for_ever(void* nothing) {
    for (;;) pause();
    return nothing;
}

static void start_threads(long count) {
    for (pthread_t thread; count-- > 0;) pthread_create(&thread, NULL, sleep_for_ever, NULL);
}

static void map_pages(long count) {
    const size_t page = getpagesize();
    char* pages = mmap(NULL, count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long index = 0; index < count; index += 2) mprotect(pages + index * page, page, PROT_READ);
    for (long index = 1; index < count; index += 4) pages[index * page] = 1;
}

static void open_descriptors(long count) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    while (count-- > 0) open("/dev/null", O_RDONLY);
}

static void leak_until(uint64_t elapsed, long share) {
    static uint64_t leaked;
    for (; leaked < elapsed * LEAKS_A_SECOND / kSecond / share; leaked++) remember_visitor();
}

static void serve(long share) {
    for (const uint64_t start = now();; usleep(share > 1 ? 100000 : 2000)) {
        for (int request = 0; request < 20; request++) handle_request();
        leak_until(now() - start, share);
    }
}

SITE void answer_from_buffer(uint64_t elapsed) {
    enum { BYTES = 16 << 10 };
    for (volatile int work = 0; work < WORK; work++) continue;
    char* buffer = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    buffer[0] = buffer[BYTES / 2] = 1;
    munmap(buffer, BYTES);
    leak_until(elapsed, 1);
}

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    const long count = strtol(argv[2], NULL, 10);
    const int maps = strcmp(argv[1], "maps") == 0;
    const int has_workers = strcmp(argv[1], "workers") == 0;
    fill_table(maps || strcmp(argv[1], "blocks") == 0 ? count : 100000);
    if (strcmp(argv[1], "threads") == 0) start_threads(count);
    if (strcmp(argv[1], "mappings") == 0) map_pages(count);
    if (strcmp(argv[1], "descriptors") == 0) open_descriptors(count);
    for (long worker = 0; has_workers && worker < count; worker++) {
        if (fork() != 0) continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        serve(count);
    }
    dprintf(STDOUT_FILENO, "ready\n");
    if (has_workers) sleep_for_ever(NULL);
    maps ? time_requests(answer_from_buffer) : serve(1);
}
