// Makes memory resident in each of the ways that there are, and gives some of it back. A line on standard input runs
// them all; it then prints, for each function, the bytes that mincore or smaps finds resident of what that made so.
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SITE __attribute__((noipa))
#define PAGE ((long)getpagesize())
enum { MIB = 1 << 20, BYTES = 8 * MIB, THREADS = 16, FRAME_BYTES = MIB / 2 };

static void check(int good) {
    if (good) return;
    perror("resident");
    exit(1);
}

// Keeps the caller's frame on the stack.
static inline char* kept(void* memory) {
    check(memory != MAP_FAILED);
    return memory;
}

static inline __attribute__((always_inline)) char* map(size_t bytes, int flags) {
    return kept(mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0));
}

static char* small_pages(size_t bytes) {
    char* memory = map(bytes, 0);
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    return memory;
}

static inline __attribute__((always_inline)) char* touch(char* memory, size_t bytes) {
    for (size_t offset = 0; offset < bytes; offset += PAGE) ((volatile char*)memory)[offset] = 1;
    return memory;
}

static size_t resident(char* memory, size_t bytes) {
    size_t total = 0;
    for (size_t offset = 0; offset < bytes; offset += PAGE) {
        unsigned char state = 0;
        if (mincore(memory + offset, PAGE, &state) == 0 && state & 1) total += PAGE;
    }
    return total;
}

SITE static char* keep_all(void) { return touch(small_pages(BYTES), BYTES); }
SITE static void unmap_all(void) { check(!munmap(touch(small_pages(BYTES), BYTES), BYTES)); }

SITE static char* discard_half(void) {
    char* memory = touch(small_pages(BYTES), BYTES);
    check(!madvise(memory, BYTES / 2, MADV_DONTNEED));
    return memory;
}

SITE static char* lend(void) {
    char* memory = touch(small_pages(BYTES), BYTES);
    check(!madvise(memory, BYTES, MADV_DONTNEED));
    return memory;
}

SITE static void take_over(char* memory) { touch(memory, BYTES); }

SITE static char* raise_break(void) {
    char* start = (char*)((syscall(SYS_brk, 0) + PAGE - 1) & -PAGE);
    check(syscall(SYS_brk, start + BYTES) == (long)start + BYTES);
    madvise(start, BYTES, MADV_NOHUGEPAGE);
    touch(start, BYTES);
    check(syscall(SYS_brk, start + BYTES / 2) == (long)start + BYTES / 2);
    return start;
}

SITE static char* fill_then_move(void) {
    char* memory = touch(small_pages(BYTES + PAGE), BYTES);  // the last page keeps it from growing in place
    memory = kept(mremap(memory, BYTES, 2 * BYTES, MREMAP_MAYMOVE));
    return kept(mremap(memory, 2 * BYTES, 2 * BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, map(3 * BYTES, 0) + PAGE));
}

SITE static char* populate(void) { return map(BYTES, MAP_POPULATE); }

SITE static char* lock(void) {
    char* memory = small_pages(BYTES / 2);
    check(!mlock(memory, BYTES / 2));
    return memory;
}

SITE static char* read_zeros(void) {
    char* memory = small_pages(BYTES);
    const int zeros = open("/dev/zero", O_RDONLY);
    check(read(zeros, memory, BYTES) == BYTES);
    close(zeros);
    return memory;
}

SITE static char* touch_huge(void) {
    char* memory = map(BYTES + 2 * MIB, 0);
    memory += -(size_t)memory % (2 * MIB);
    madvise(memory, BYTES, MADV_HUGEPAGE);
    return touch(memory, BYTES);
}

static int file_in_memory(void) {
    static const char page[64 << 10] = {1};  // the largest there is
    const int file = memfd_create("resident", 0);
    for (size_t offset = 0; offset < BYTES; offset += PAGE) check(write(file, page, PAGE) == PAGE);
    return file;
}

SITE static char* read_file(int file) {
    char* memory = kept(mmap(NULL, BYTES, PROT_READ, MAP_SHARED, file, 0));
    for (size_t offset = 0; offset < BYTES; offset += PAGE) check(((volatile char*)memory)[offset] == 1);
    return memory;
}

SITE static char* write_file(int file) {
    return touch(kept(mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)), BYTES);
}

// All of these are the kernel's one page of zeros, which is in no process's RSS.
SITE static void read_untouched(void) {
    char* memory = small_pages(BYTES);
    for (size_t offset = 0; offset < BYTES; offset += PAGE) check(((volatile char*)memory)[offset] == 0);
}

static pthread_barrier_t frames_touched;
static char* frames[THREADS];

static void* use_stack(void* place) {
    char frame[FRAME_BYTES];
    *(char**)place = touch(frame, sizeof frame);
    pthread_barrier_wait(&frames_touched);
    pause();
    return NULL;
}

SITE static void start_threads(void) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, MIB);  // too small for a huge page
    pthread_barrier_init(&frames_touched, NULL, THREADS + 1);
    for (int index = 0; index < THREADS; index++) {
        pthread_t thread;
        check(!pthread_create(&thread, &attributes, use_stack, &frames[index]));
    }
    pthread_barrier_wait(&frames_touched);
}

#define REPORT(function, memory, bytes) printf("%s %zu ", #function, resident(memory, bytes))

int main(void) {
    char line[16];
    const int file = file_in_memory();
    puts("ready");
    fflush(stdout);
    if (!fgets(line, sizeof line, stdin)) return 0;

    start_threads();
    size_t stacks = 0;
    for (int index = 0; index < THREADS; index++)
        stacks += resident(frames[index] - (size_t)frames[index] % PAGE, FRAME_BYTES);
    printf("start_threads %zu unmap_all 0 lend 0 read_untouched 0 ", stacks);
    unmap_all();
    REPORT(keep_all, keep_all(), BYTES);
    REPORT(discard_half, discard_half(), BYTES);
    char* lent = lend();
    take_over(lent);
    REPORT(take_over, lent, BYTES);
    REPORT(raise_break, raise_break(), BYTES);
    REPORT(fill_then_move, fill_then_move(), 2 * BYTES);
    REPORT(populate, populate(), BYTES);
    REPORT(lock, lock(), BYTES / 2);
    REPORT(read_zeros, read_zeros(), BYTES);
    REPORT(touch_huge, touch_huge(), BYTES);
    REPORT(read_file, read_file(file), BYTES);
    REPORT(write_file, write_file(file), BYTES);
    read_untouched();
    puts("");
    fflush(stdout);
    return fgets(line, sizeof line, stdin) != NULL;
}
