// What a process that nobody traces feels of a tracer. After a line on standard input it forks, and maps a file, every
// few milliseconds until the next line. Then it prints the 99th percentile of each, in microseconds.
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workloads/stopwatch.h"

enum { MOST_SAMPLES = 100000, PAUSE_MS = 4, PAGE = 4096 };
static uint64_t *forks, *maps;

static uint64_t time_fork(void) {
    const uint64_t start = now();
    const pid_t child = fork();
    if (child == 0) _exit(0);
    const uint64_t elapsed = now() - start;
    if (child < 0 || waitpid(child, NULL, 0) != child) abort();
    return elapsed;
}

// Executable and private, as the loader maps code: the kind of mapping in which the kernel looks for probes.
static uint64_t time_mmap(int file) {
    const uint64_t start = now();
    void* page = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
    const uint64_t elapsed = now() - start;
    if (munmap(page, PAGE)) abort();
    return elapsed;
}

static int ascending(const void* left, const void* right) {
    const uint64_t a = *(const uint64_t*)left, b = *(const uint64_t*)right;
    return (a > b) - (a < b);
}

static double p99(uint64_t* samples, size_t count) {
    qsort(samples, count, sizeof *samples, ascending);
    const uint64_t nanoseconds = samples[count * 99 / 100];
    return (double)nanoseconds / 1000;
}

int main(void) {
    const int file = open("/proc/self/exe", O_RDONLY);
    forks = calloc(MOST_SAMPLES, sizeof *forks);
    maps = calloc(MOST_SAMPLES, sizeof *maps);
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    char newline;
    while (read(STDIN_FILENO, &newline, 1) == 1) {
        size_t count = 0;
        do {
            maps[count] = time_mmap(file);
            forks[count++] = time_fork();
        } while (count < MOST_SAMPLES && poll(&input, 1, PAUSE_MS) == 0);
        if (read(STDIN_FILENO, &newline, 1) != 1) break;
        printf("%.2f %.2f\n", p99(forks, count), p99(maps, count));
        fflush(stdout);
    }
}
