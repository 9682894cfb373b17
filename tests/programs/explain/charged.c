// Services whose RSS and whose charge differ. Each touches 1 MB a second of something, or sets that much aside.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "cases/case.h"

enum { POOL_BYTES = 128 << 20, STEP_BYTES = 64 << 10, BYTES_A_SECOND = 1000000, WARM_BYTES = 22000000 };
char* reserved;
void* blocks[POOL_BYTES / STEP_BYTES];

SITE void write_page(char* page) { *(volatile char*)page = 1; }

static char* map_pool(int sharing) {
    return mmap(NULL, POOL_BYTES, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
}

/// The parent sleeps from now on.
static void leave_the_work_to_a_child(void) {
    if (fork() != 0) {
        for (;;) pause();
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static void wait_for_turn(struct timespec* due) {
    due->tv_nsec += STEP_BYTES * (1000000000L / BYTES_A_SECOND);
    due->tv_sec += due->tv_nsec / 1000000000;
    due->tv_nsec %= 1000000000;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, due, NULL);
}

int main(int argc, char** argv) {
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);  // or a block's header may make 2 MiB resident
    const char* mode = argc > 1 ? argv[1] : "";
    const int is_warming = strcmp(mode, "warming") == 0;
    const int is_shared = strcmp(mode, "shared_pool") == 0;
    char* pool = map_pool(is_shared ? MAP_SHARED : MAP_PRIVATE);
    if (strcmp(mode, "reserved") == 0) pool = reserved = malloc(POOL_BYTES);
    if (strcmp(mode, "copies") == 0) memset(pool, 2, POOL_BYTES);
    if (strcmp(mode, "copies") == 0 || is_shared) leave_the_work_to_a_child();
    puts("ready");
    fflush(stdout);

    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (size_t step = 0; step < (is_warming ? WARM_BYTES : POOL_BYTES) / STEP_BYTES; step++, wait_for_turn(&due)) {
        if (strcmp(mode, "untouched") == 0) {
            reserved = realloc(reserved, (step + 16) * STEP_BYTES);  // new blocks would each touch a page
            continue;
        }
        char* memory = is_warming ? blocks[step] = malloc(STEP_BYTES) : pool + step * STEP_BYTES;
        for (size_t at = 0; at < STEP_BYTES; at += getpagesize()) {
            write_page(memory + at);
            // Page by page, since the kernel counts the pages of the latest call as freed only some time later.
            if (strcmp(mode, "lazy") == 0) madvise(memory + at, getpagesize(), MADV_FREE);
        }
    }
    for (;;) pause();
}
