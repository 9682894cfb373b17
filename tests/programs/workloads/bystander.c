// What a process that nobody traces feels of a tracer. After a line on standard input it forks, maps data and maps
// code every few milliseconds until the next line. Then it prints the p99 of each, in microseconds.
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workloads/stopwatch.h"

enum { MOST_SAMPLES = 100000, PAUSE_MS = 4, PAGE = 4096 };
static uint64_t *forks, *data_maps, *code_maps;

static uint64_t time_fork(void) {
    const uint64_t start = now();
    const pid_t child = fork();
    if (child == 0) _exit(0);
    const uint64_t elapsed = now() - start;
    if (child < 0 || waitpid(child, NULL, 0) != child) abort();
    return elapsed;
}

static uint64_t time_mmap(int protection, int flags, int file) {
    const uint64_t start = now();
    void* page = mmap(NULL, PAGE, protection, MAP_PRIVATE | flags, file, 0);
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
    data_maps = calloc(MOST_SAMPLES, sizeof *data_maps);
    code_maps = calloc(MOST_SAMPLES, sizeof *code_maps);
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    char newline;
    while (read(STDIN_FILENO, &newline, 1) == 1) {
        size_t count = 0;
        do {
            // As the loader maps code: the kind of mapping in which the kernel looks for probes.
            code_maps[count] = time_mmap(PROT_READ | PROT_EXEC, 0, file);
            data_maps[count] = time_mmap(PROT_READ | PROT_WRITE, MAP_ANONYMOUS, -1);
            forks[count++] = time_fork();
        } while (count < MOST_SAMPLES && poll(&input, 1, PAUSE_MS) == 0);
        if (read(STDIN_FILENO, &newline, 1) != 1) break;
        printf("%.2f %.2f %.2f\n", p99(forks, count), p99(data_maps, count), p99(code_maps, count));
        fflush(stdout);
    }
}
