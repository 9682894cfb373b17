// Services whose RSS stays flat while the kernel's memory grows, at about 1 MB/s. The first argument picks one.
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "cases/case.h"

enum { TICKS_A_SECOND = 16, BYTES = 64 << 10 };
static char message[BYTES];
static const char* folder;

static void check(int succeeded) {
    if (succeeded) return;
    perror("outside");
    exit(1);
}

SITE void notify_worker(long tick) {
    int ends[2];
    check(tick >= 0 && pipe(ends) == 0 && write(ends[1], message, BYTES) == BYTES && close(ends[1]) == 0);
}

// Only the latest frame stays mapped, so page faults can account for no more than that one.
SITE void share_frame(long tick) {
    static char* frame;
    check(frame == NULL || munmap(frame, BYTES) == 0);
    const int file = memfd_create("frame", 0);
    check(tick >= 0 && ftruncate(file, BYTES) == 0);
    frame = memset(mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0), 1, BYTES);
}

SITE void open_config(long tick) {
    for (int count = 0; count < 8; count++) check(tick >= 0 && socket(AF_UNIX, SOCK_STREAM, 0) >= 0);
}

SITE void send_update(long tick) {
    static int listener;
    static struct sockaddr_in address = {.sin_family = AF_INET};
    socklen_t length = sizeof address;
    if (tick == 0) {
        address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        listener = socket(AF_INET, SOCK_STREAM, 0);
        check(bind(listener, (void*)&address, length) == 0 && listen(listener, 8) == 0);
        check(getsockname(listener, (void*)&address, &length) == 0);
    }
    const int sender = socket(AF_INET, SOCK_STREAM, 0);
    check(connect(sender, (void*)&address, length) == 0 && accept(listener, NULL, NULL) >= 0);
    check(send(sender, message, BYTES, MSG_DONTWAIT) > 0);
}

SITE void save_upload(long tick) {
    char path[256];
    snprintf(path, sizeof path, "%s/upload-%ld", folder, tick);
    const int file = open(path, O_WRONLY | O_CREAT, 0600);
    check(write(file, message, BYTES) == BYTES && close(file) == 0);
}

SITE void write_log(long tick) {
    static int file;
    if (tick == 0) file = openat(open(folder, O_PATH), "app.log", O_WRONLY | O_CREAT, 0600);
    check(write(file, message, BYTES) == BYTES);
}

SITE void find_template(long tick) {
    for (int count = 0; count < 300; count++) {
        char path[256];
        snprintf(path, sizeof path, "%s/missing-%ld-%d", folder, tick, count);
        check(access(path, F_OK) != 0);
    }
}

int main(int count, char** words) {
    static const struct {
        const char* name;
        void (*run)(long);
    } kServices[] = {{"pipes", notify_worker},   {"memfd", share_frame}, {"descriptors", open_config},
                     {"sockets", send_update},   {"tmpfs", save_upload}, {"log", write_log},
                     {"dentries", find_template}};
    size_t chosen = 0;
    while (strcmp(kServices[chosen].name, words[1]) != 0) chosen++;
    folder = words[count - 1];
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    memset(message, 'm', BYTES);
    puts("ready");
    fflush(stdout);

    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (long tick = 0;; tick++) {
        kServices[chosen].run(tick);
        due.tv_nsec += 1000000000 / TICKS_A_SECOND;
        due.tv_sec += due.tv_nsec / 1000000000;
        due.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
}
