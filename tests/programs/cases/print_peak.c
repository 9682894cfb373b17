// Preloaded, it prints each program's name and VmHWM as it exits: a witness that owes nothing to heaptap.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static int output;

// Some programs close their standard streams before destructors run.
__attribute__((constructor)) static void hold_output(void) { output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 100); }

static unsigned long bytes_in(const char* path, const char* field) {
    char text[4096] = {0};
    if (read(open(path, O_RDONLY), text, sizeof text - 1) <= 0) abort();
    return strtoul(strstr(text, field) + strlen(field), NULL, 10) * 1024;
}

// Before Linux 6.2, VmHWM lacks the pages of a thread's latest 64 faults. smaps_rollup counts the page tables instead.
__attribute__((destructor)) static void print_peak(void) {
    const unsigned long peak = bytes_in("/proc/self/status", "VmHWM:");
    const unsigned long present = bytes_in("/proc/self/smaps_rollup", "Rss:");
    char name[16] = {0};
    prctl(PR_GET_NAME, name);
    dprintf(output, "%s %lu\n", name, peak > present ? peak : present);
}
