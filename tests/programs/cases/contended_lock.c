// Allocates from many mappings of code, while other threads keep the mmap lock busy.
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#include "case.h"

enum { LARGEST_PAGE = 64 << 10, ZERO_PAGES_BYTES = 64 << 20, CONTENDED_SECONDS = 2 };

#define DEFINE_SITE(name) \
    SITE __attribute__((aligned(LARGEST_PAGE))) static void name(void) { free(keep(malloc(24))); }
#define LIST_SITE(name) name,
#define FOUR(each, name) each(name##a) each(name##b) each(name##c) each(name##d)
#define SIXTEEN(each, name) FOUR(each, name##a) FOUR(each, name##b) FOUR(each, name##c) FOUR(each, name##d)
#define ALL_SITES(each) SIXTEEN(each, site_a) SIXTEEN(each, site_b) SIXTEEN(each, site_c)

ALL_SITES(DEFINE_SITE)
static void (*const sites[])(void) = {ALL_SITES(LIST_SITE)};
enum { SITES = sizeof sites / sizeof *sites };

// The frame is larger than the copy that a deferred walk sends, so only a walk in the kernel gets past it.
SITE static void visit_sites(void) {
    char frame[192 << 10];
    for (int index = 0; index < SITES; index++) sites[index]();
    keep(frame);
}

// One thread holds the lock to populate its mapping, while the other waits to write.
static void* contend(void* unused) {
    for (;;) {
        munmap(mmap(NULL, ZERO_PAGES_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
               ZERO_PAGES_BYTES);
    }
    return unused;
}

int main(void) {
    // A page with other flags becomes a mapping of its own.
    for (int index = 0; index < SITES; index++)
        if (madvise((void*)sites[index], 1, MADV_DONTDUMP)) return 1;
    visit_sites();

    pthread_t thread;
    for (int count = 0; count < 2; count++) pthread_create(&thread, NULL, contend, NULL);
    for (const time_t end = time(NULL) + CONTENDED_SECONDS; time(NULL) < end;) visit_sites();
}
