// At each line of input, prints the nanoseconds of an open and close, of a message through a socket, and of a page
// fault with its unmapping. Each is the quickest of many batches, which leaves out whatever else the machine does.
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { BATCHES = 150, STEPS = 512, PAGE = 4096 };
static int ends[2];

static void open_and_close(void) {
    for (int step = 0; step < STEPS; step++) close(open("/dev/null", O_RDONLY));
}

static void send_messages(void) {
    char message[200] = {0};
    for (int step = 0; step < STEPS; step++) {
        if (write(ends[0], message, sizeof message) < 0 || read(ends[1], message, sizeof message) < 0) _exit(1);
    }
}

static void touch_pages(void) {
    char* pages = mmap(NULL, (size_t)STEPS * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, (size_t)STEPS * PAGE, MADV_NOHUGEPAGE);
    for (size_t step = 0; step < STEPS; step++) ((volatile char*)pages)[step * PAGE] = 1;
    munmap(pages, (size_t)STEPS * PAGE);
}

static double nanoseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static double quickest(void (*batch)(void)) {
    double best = 1e18;
    for (int count = 0; count < BATCHES; count++) {
        const double start = nanoseconds();
        batch();
        const double taken = nanoseconds() - start;
        if (taken < best) best = taken;
    }
    return best / STEPS;
}

int main(void) {
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    for (char line[16]; fgets(line, sizeof line, stdin); fflush(stdout))
        printf("%.1f %.1f %.1f\n", quickest(open_and_close), quickest(send_messages), quickest(touch_pages));
}
