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

__attribute__((destructor)) static void print_peak(void) {
    char status[4096] = {0}, name[16] = {0};
    if (read(open("/proc/self/status", O_RDONLY), status, sizeof status - 1) <= 0) abort();
    prctl(PR_GET_NAME, name);
    dprintf(output, "%s %lu\n", name, strtoul(strstr(status, "VmHWM:") + strlen("VmHWM:"), NULL, 10) * 1024);
}
