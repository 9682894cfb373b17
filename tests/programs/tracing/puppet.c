// Does what each line of its input says, `VERB [COUNT [SIZE]]`, and answers with a line.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases/case.h"

enum { PAGE = 4096, MIB = 1 << 20, HUGE_PAGE = 2 * MIB, MOST_THREADS = 64 };
static long count, size;
static char argument[256];

SITE long leak(void) {
    for (long i = 0; i < count; i++) keep(malloc(size));
    return 0;
}

SITE long fill(void) {
    for (long i = 0; i < count; i++) keep(memset(malloc(size), 1, size));
    return 0;
}

SITE long churn(void) {
    for (long i = 0; i < count; i++) free(keep(malloc(size)));
    return 0;
}

SITE long spike(void) {
    void* block = keep(malloc(count * MIB));
    usleep(1000);
    free(block);
    return 0;
}

SITE void branch(long depth) {
    if (!depth) return (void)keep(malloc(8));
    branch(depth - 1);
    keep(NULL);
    branch(depth - 1);
    keep(NULL);
}

SITE long branches(void) {
    branch(count);
    return 0;
}

SITE void* busy_thread(void* unused) {
    while (1) free(keep(malloc(100)));
    return unused;
}

SITE void descend(long depth, long bytes) {
    if (depth)
        descend(depth - 1, bytes);
    else
        keep(malloc(bytes));
    keep(NULL);
}

// Each thread has a depth and a size of its own, so that scratch memory shared between two of them would show.
SITE void* crowd_thread(void* number) {
    for (long i = 0; i < size; i++) descend(4 * (long)number, 1 + (long)number);
    return NULL;
}

static long crowd(void) {
    pthread_t threads[MOST_THREADS];
    for (long i = 0; i < count; i++) pthread_create(&threads[i], NULL, crowd_thread, (void*)i);
    for (long i = 0; i < count; i++) pthread_join(threads[i], NULL);
    return 0;
}

static long busy(void) {
    pthread_t thread;
    return pthread_create(&thread, NULL, busy_thread, NULL);
}

static char* map_pages(int advice) {
    char* pages = mmap(NULL, count * MIB + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pages += -(size_t)pages % HUGE_PAGE;
    madvise(pages, count * MIB, advice);
    return pages;
}

SITE long touch(void) { return !keep(memset(map_pages(MADV_NOHUGEPAGE), 1, count * MIB)); }
SITE long touch_huge(void) { return !keep(memset(map_pages(MADV_HUGEPAGE), 1, count * MIB)); }
SITE long read_zeros(void) { return read(open("/dev/zero", O_RDONLY), map_pages(MADV_NOHUGEPAGE), count * MIB) < 0; }

// Calls `leak` through generated code that keeps a frame pointer, and lists that code in a perf map.
static long jit(void) {
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
    void* page = mmap(NULL, MIB, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    dprintf(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600), "%lx %zx generated_code\n", (size_t)page, sizeof code);
    return ((long (*)(long (*)(void)))page)(leak);
}

static long plugin(void) {
    void* library = dlopen(argument, RTLD_NOW);
    if (!library) return 1;
    ((void (*)(void))dlsym(library, "in_plugin"))();
    return dlclose(library);
}

extern char _init[], etext[];  // NOLINT(*-reserved-identifier)

// The argument is a function of text_mover.c, which must be preloaded.
static long move_text(void) {
    char* start = _init - (size_t)_init % PAGE;
    int (*move)(char*, size_t) = (int (*)(char*, size_t))dlsym(RTLD_DEFAULT, argument);
    return move(start, (etext - start + PAGE - 1) / PAGE * PAGE);
}

// glibc's malloc begins with an instruction that the kernel emulates, so that is where a breakpoint goes.
#ifdef __aarch64__
// The breakpoint is on the first instruction that the kernel emulates.
static long probed(void) {
    const volatile unsigned* code = dlsym(RTLD_NEXT, "malloc");
    for (int index = 0; index < 16; index++) {
        if (code[index] == 0xd42000a0) return 1;
    }
    return 0;
}
#else
static long probed(void) { return *(volatile unsigned char*)dlsym(RTLD_NEXT, "malloc") == 0xcc; }
#endif

// The child takes over the conversation.
static long fork_child(void) {
    if (fork() == 0) return getpid();
    wait(NULL);
    _exit(0);
}

// The child only waits, until its parent ends.
static long fork_idle(void) {
    const long child = fork();
    if (child == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0) pause();
    return child;
}

static void* exec_self(void* unused) {
    execl("/proc/self/exe", "puppet", "again", NULL);
    return unused;
}

static long exec_from_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, exec_self, NULL);
    return pthread_join(thread, NULL);
}

static void* converse(void* unused);

// Another thread takes over the conversation.
static long end_main_thread(void) {
    pthread_t thread;
    puts("0");
    pthread_create(&thread, NULL, converse, NULL);
    pthread_exit(NULL);
}

static long ping(void) { return 0; }

#define VERB(name) \
    { #name, name }
static const struct {
    const char* name;
    long (*act)(void);
} verbs[] = {VERB(leak),
             VERB(churn),
             VERB(spike),
             VERB(branches),
             VERB(crowd),
             VERB(busy),
             VERB(touch),
             VERB(touch_huge),
             VERB(read_zeros),
             VERB(jit),
             VERB(plugin),
             VERB(probed),
             VERB(fork_child),
             VERB(exec_from_thread),
             VERB(end_main_thread),
             VERB(move_text),
             VERB(fill),
             VERB(fork_idle),
             VERB(ping)};

static void* converse(void* unused) {
    char line[512];
    while (fflush(stdout) == 0 && fgets(line, sizeof line, stdin)) {
        char* rest = line + strcspn(line, " \n");
        *rest++ = 0;
        snprintf(argument, sizeof argument, "%.*s", (int)strcspn(rest, "\n"), rest);
        count = strtol(rest, &rest, 10);
        size = strtol(rest, NULL, 10);
        size_t verb = 0;
        while (verb < sizeof verbs / sizeof *verbs && strcmp(verbs[verb].name, line) != 0) verb++;
        if (verb == sizeof verbs / sizeof *verbs) abort();
        printf("%ld\n", verbs[verb].act());
    }
    return unused;
}

int main(int argc, char** argv) {
    if (argc > 1) puts(argv[1]);
    converse(NULL);
}
